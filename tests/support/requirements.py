import os

import pytest


def need(present, what):
    """Skip without it on a developer's machine. CI is meant to have it, so fail there."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present
