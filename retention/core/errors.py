"""How a service says no: Forbidden (403), Conflict (409) or `invalid` (400)."""

from django.core.exceptions import ValidationError

from approvals.errors import Conflict, Forbidden, Refusal

__all__ = ["Conflict", "Forbidden", "Refusal", "describe", "invalid"]


def invalid(field: str, message: object) -> ValidationError:
    return ValidationError({field: [str(message)]})


def describe(error: Exception) -> str:
    """One line for a terminal or the audit history."""
    if isinstance(error, ValidationError):
        if hasattr(error, "error_dict"):
            return " ".join(f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
        return " ".join(error.messages)
    return str(error)
