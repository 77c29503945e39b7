"""Whether this console may delete."""

from retention.core.failures import ExpectedFailure


class DeletionStopped(ExpectedFailure):
    """This console may be a copy, or cannot tell. The message names the cause and the way out."""

    code = "deletion_stopped"


def check_may_delete(*, exporting: bool) -> None:
    """Looks afresh, so call it outside any transaction."""
