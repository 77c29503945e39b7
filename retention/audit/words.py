"""The index of words that text search uses. How a word becomes a key is a stored format."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from django.utils import translation

from retention.audit.actions import ACTIONS
from retention.audit.models import Entry

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_PLACEHOLDER = re.compile(r"%\(\w+\)s")
# Words are written under the console's one lock, and a request may list tens of thousands of ids.
_INDEXED_CHARACTERS = 50_000


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def key_of(word: str) -> int:
    """A number, so that no engine's collation has a say in what matches."""
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest(), signed=True)


def keys_of(entry: Entry) -> set[int]:
    with translation.override(None):
        sentence = str(ACTIONS[entry.action].sentence) if entry.action in ACTIONS else ""
    said = [_PLACEHOLDER.sub(" ", sentence), entry.actor, entry.address, entry.action, entry.subject]
    said += [entry.subject_label, entry.reason, entry.details, entry.after, entry.before]
    text = " ".join(_texts(said))[:_INDEXED_CHARACTERS]
    # A job type such as SendInvoice is found by its whole name and by "invoice".
    return {key_of(word) for word in words_in(text) | words_in(_HUMP.sub(" ", text))}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for inner in value:
            yield from _texts(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
