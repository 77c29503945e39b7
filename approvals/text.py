"""Checking free text that a person typed."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_NOTE_LENGTH = 2000
# PostgreSQL refuses NUL, and no engine can store half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def with_plain_breaks(text: str) -> str:
    """A browser counts a line break as one character, and sends it as two."""
    return text.replace("\r\n", "\n")


def clean_note(text: str, field: str, *, required: bool = True) -> str:
    """A reason or a comment, trimmed."""
    text = with_plain_breaks(text).strip()
    if required and not text:
        problem = _("Say why, in a sentence that another person will understand.")
    elif len(text) > MAX_NOTE_LENGTH:
        problem = _("Write at most %(limit)d characters.") % {"limit": MAX_NOTE_LENGTH}
    elif not is_storable(text):
        problem = _("Remove the control characters.")
    else:
        return text
    raise ValidationError({field: [problem]})
