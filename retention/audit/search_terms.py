"""What a searched word can mean: itself, or whatever a page shows with that word in any language.

"refused" is an outcome, "воркер" an actor and "finished" an action. They are looked up here, when someone
searches, so entries of any age are found by today's wording.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import translation

from retention.audit import wording
from retention.audit.actions import ACTIONS
from retention.audit.models import Outcome
from retention.audit.words import key_of, words_in

_WAIVER = re.compile(rf"\b(?:{'|'.join(wording.WARNINGS).replace('_', '[_ ]')})\b")
_PLACEHOLDER = re.compile(r"%\(\w+\)s")


@dataclass(frozen=True)
class Meaning:
    """Entries that have this value in an indexed column, or else all these words; and pass the test."""

    column: tuple[str, str] | None = None
    keys: tuple[int, ...] = ()
    test: Q | None = None

    @property
    def is_one_lookup(self) -> bool:
        return self.test is None and len(self.keys) <= 1


# An entry meets a term by any of its meanings.
Term = list[Meaning]


def terms_in(text: str) -> list[Term]:
    """A waiver's name means that it was given, though every purge stores the name with true or false."""
    text = text.lower()
    waivers = [[_waived(name.replace(" ", "_"))] for name in _WAIVER.findall(text)]
    glossary = _glossary(tuple(ACTIONS))
    words = sorted(words_in(_WAIVER.sub(" ", text)))
    return [*waivers, *([_stored(word), *glossary.get(word, ())] for word in words)]


def _stored(text: str) -> Meaning:
    # The longest first: it is the one whose index is followed, and likely the rarest.
    return Meaning(keys=tuple(map(key_of, sorted(words_in(text), key=lambda word: (-len(word), word)))))


def _waived(name: str) -> Meaning:
    places = [(f"details__warnings__{place}", name) for place in range(len(wording.WARNINGS))]
    return Meaning(keys=(key_of("warnings"),), test=Q(*places, _connector=Q.OR))


@cache
def _glossary(codes: tuple[str, ...]) -> dict[str, list[Meaning]]:
    glossary: dict[str, list[Meaning]] = defaultdict(list)
    for meaning, label, stored in _labels(codes):
        for word in _shown_words(label) - words_in(stored):
            glossary[word].append(meaning)
    attempted = defaultdict(list)
    for code in codes:
        pattern = wording.ATTEMPTS.get(code, wording.ANY_ATTEMPT)
        for word in _shown_words(pattern) - _shown_words(ACTIONS[code].sentence) - words_in(code):
            attempted[word].append(code)
    for word, actions in attempted.items():
        for outcome in (Outcome.REFUSED, Outcome.FAILED):
            glossary[word].append(Meaning(("outcome", outcome.value), test=Q(action__in=actions)))
    return {word: list(dict.fromkeys(meanings)) for word, meanings in glossary.items()}


def _labels(codes: tuple[str, ...]) -> Iterator[tuple[Meaning, Any, str]]:
    """Each with how a page shows it, and with the text by which the index finds it anyway."""
    for code in codes:
        yield Meaning(("action", code)), ACTIONS[code].sentence, code
    for name, label in wording.NOT_PEOPLE.items():
        yield Meaning(("actor", name)), label, name
    for outcome in (Outcome.REFUSED, Outcome.FAILED):
        yield Meaning(("outcome", outcome.value)), outcome.label, ""
    for name, label in wording.WARNINGS.items():
        yield _waived(name), label, ""
    for (subject, stored), label in wording.SUBJECTS.items():
        yield Meaning(("subject", subject)), label, stored
    for labels in (wording.NAMES, wording.VALUES, wording.REASONS):
        for stored, label in labels.items():
            if stored not in wording.WARNINGS:
                yield _stored(stored), label, stored


def _shown_words(label: Any) -> set[str]:
    words: set[str] = set()
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            words |= words_in(_PLACEHOLDER.sub(" ", str(label)))
    return words
