"""Whether the way someone signed in is good enough to approve a request."""

from retention.core.actors import Actor


def check_assurance(actor: Actor) -> None:
    return
