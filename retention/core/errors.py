"""How a service says no: Forbidden (403), Conflict (409), `invalid` (400) or ExpectedFailure (503)."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError

from approvals.errors import Conflict, Forbidden, Refusal

__all__ = ["Conflict", "Forbidden", "Refusal", "TooManyRefusals", "describe", "invalid", "shortened"]

_LONGEST_DESCRIPTION = 2000


class ExpectedFailure(Exception):
    """Something outside the console went wrong, and the message says what in one line that is safe to show.

    Pages and the API answer 503, and commands print the line.
    """

    code = "unavailable"


class TooManyRefusals(Forbidden):
    """Takes the place of a refusal that has been repeated too often (429)."""

    def __init__(self, message: object, retry_after: int) -> None:
        super().__init__(message, "rate_limited")
        self.retry_after = retry_after


def invalid(field: str, message: object) -> ValidationError:
    return ValidationError({field: [str(message)]})


def describe(error: Exception) -> str:
    """One line for a terminal or the audit history."""
    return shortened(_in_full(error), _LONGEST_DESCRIPTION)


def shortened(text: str, longest: int) -> str:
    """A refusal may quote its input, and must stay short however long that was."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def frames_only(error: Exception) -> Exception:
    """To log in place of an error whose message, or whose cause's, could quote a secret."""
    return RuntimeError().with_traceback(error.__traceback__)


def _in_full(error: Exception) -> str:
    if isinstance(error, ValidationError):
        if hasattr(error, "error_dict"):
            return " ".join(f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
        return " ".join(error.messages)
    return str(error)


def refusal_of(check: Callable[..., None], *args: Any) -> Refusal | None:
    try:
        check(*args)
    except Refusal as refusal:
        return refusal
    return None
