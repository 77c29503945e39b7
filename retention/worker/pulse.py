"""How long work shows that it is alive, and learns that it should stop."""


def beat() -> None:
    """Called between batches. Cheap."""


def stopping() -> bool:
    """True once this worker has been asked to shut down."""
    return False
