"""Showing in the reader's language a sentence that was written down in English, as all the worker's are."""

import re
from functools import cache

from django.utils.translation import get_language, gettext, trans_real

_PLACEHOLDER = re.compile(r"%\((\w+)\)[a-z]")
# A message with less wording of its own than this could match somebody's text.
_LEAST_WORDING = 15


def retold(text: str) -> str:
    """Finds the catalogue's message that the text was made from. Any other text stays as it is."""
    for message, parts in _messages(get_language() or "en"):
        if all(wording in text for wording in parts[::2]):
            pattern = "(.+?)".join(map(re.escape, parts[::2]))
            if found := re.fullmatch(pattern, text):
                values = dict(zip(parts[1::2], map(retold, found.groups()), strict=True))
                return _filled(gettext(message), values)
    return text


def _filled(message: str, values: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda place: values[place[1]], message)


@cache
def _messages(language: str) -> list[tuple[str, list[str]]]:
    """Each with its wording and its placeholders' names by turns. The fullest wording comes first."""
    # Django has no public way to list a catalogue. Its JavaScript view reads it like this too.
    catalogue = trans_real.translation(language)._catalog  # type: ignore[attr-defined]
    split = {key: _PLACEHOLDER.split(key) for key, _text in catalogue.items() if isinstance(key, str)}
    wording = {key: len("".join(parts[::2])) for key, parts in split.items()}
    usable = (key for key in split if wording[key] >= _LEAST_WORDING)
    return [(key, split[key]) for key in sorted(usable, key=wording.__getitem__, reverse=True)]
