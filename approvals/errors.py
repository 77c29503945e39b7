class Refusal(Exception):
    """A rule said no. The message is for the person and the code for a program."""

    def __init__(self, message: object, code: str) -> None:
        super().__init__(str(message))
        self.code = code


class Forbidden(Refusal):
    """Not you."""


class Conflict(Refusal):
    """Not now."""
