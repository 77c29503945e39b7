"""Starting a process quickly."""

import gc

import django


def set_up_django() -> None:
    """What this loads lasts as long as the process, so the garbage collector need not search it."""
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()
