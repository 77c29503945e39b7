"""The index of words that text search uses, and its check. How a word becomes a key is a stored format.

It has only what an entry stores. What a page adds, in any language, is looked up by `search_terms`.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any

from retention.audit.models import Entry, Word

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
# Words are written under the console's one lock, and a request may list tens of thousands of ids.
_INDEXED_CHARACTERS = 50_000
# The first release spent some of those on the action's sentence.
_CHECKED_CHARACTERS = 49_000
_KEYS_A_QUERY = 900


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


@lru_cache(maxsize=4096)
def key_of(word: str) -> int:
    """A number, so that no engine's collation has a say in what matches."""
    return int.from_bytes(hashlib.blake2b(word.encode(), digest_size=8).digest(), signed=True)


def keys_of(entry: Entry) -> set[int]:
    return _keys_in(" ".join(_fields(entry))[:_INDEXED_CHARACTERS])


def missing_words(entries: list[Entry]) -> list[Word]:
    """What the index lacks for these entries, which are in order of id. Looks where a search would."""
    wanted = {(key, entry.id) for entry in entries for key in _certain_keys(entry)}
    keys = sorted({key for key, _ in wanted})
    for first in range(0, len(keys), _KEYS_A_QUERY):
        stored = Word.objects.filter(
            key__in=keys[first : first + _KEYS_A_QUERY], entry_id__range=(entries[0].id, entries[-1].id)
        )
        wanted.difference_update(stored.values_list("key", "entry_id"))
    return [Word(key=key, entry_id=number) for key, number in wanted]


def _certain_keys(entry: Entry) -> set[int]:
    """Of whole fields only: a database may reorder an object, and so move the place where it was cut."""
    fields = _fields(entry)
    ends = accumulate(len(text) + 1 for text in fields)
    whole = [text for text, end in zip(fields, ends, strict=True) if end <= _CHECKED_CHARACTERS]
    return _keys_in(" ".join(whole))


def _fields(entry: Entry) -> list[str]:
    names = (entry.actor, entry.address, entry.action, entry.subject, entry.subject_label)
    said = (*names, entry.reason, entry.details, entry.after, entry.before)
    return [" ".join(_texts(value)) for value in said]


def _keys_in(text: str) -> set[int]:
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
