"""Whether a text holds one of an erasure's values, whole. docs/reference/erasure-matching.md has the rules.

A false match destroys a stranger's job, and a miss makes a certificate untrue. Most texts are ruled out by a
search's `Needle`. The rest are made `Plain`, and there a value counts unless one of its ends is inside
something longer.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple
from unicodedata import category, normalize

from retention.erasures.plain import Plain, without_percents
from retention.filters.spelling import INVISIBLE
from retention.searches.matching import Needle, readings

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# No value begins or ends inside one of these. Each takes all that it has looked at, or looks at little,
# which keeps the time linear. No group is possessive: Python 3.11.2 ends those in the wrong place.
_WORD = re.compile(
    r"""(?: -(?=\d) | (?<![\w.])\.(?=\d) )?   # -5 and .5
        \w++ (?: (?: -
                   | '(?!s\b)                 # O'Neill, but not Berg's
                   | (?<=\d)\.(?=\d)
                   | (?<!\d)\.(?!\d)          # anna.berg, but not 48213.pdf or No.48213
                 ) \w++ )*""",
    re.VERBOSE,
)
_DOTTED_NAME = re.compile(r"\b\d*+[^\W\d]\w*+(?:\.\d*+[^\W\d]\w*+)+")  # anna84.berg
_ADDRESS = re.compile(r"\w++(?:(?:[.']|[+-]++)\w++)*(?P<domain>[.+-]*+(?:@\w++(?:(?:\.|-++)\w++)*)+)?")
_NUMBER_OR_DATE = re.compile(
    rf"""\b(?: \d{{1,3}} (?: [,\xa0\u202f] \d{{3}} \b )+
             | \d{{4}}/\d\d?/\d\d? | \d\d?/\d\d?/(?:\d\d){{1,2}}
             | (?: \d\d?\ {_MONTH} | {_MONTH}\ \d\d?, ) \ (?:19|20)\d\d
         )\b
         | (?<!\d) \d\d?:\d\d (?: :\d\d (?:[.,]\d{{3}}(?!\d))? )? (?:\ ?[+-]\d\d:?\d\d)? (?!\d)""",
    re.VERBOSE,
)
_SQL_STRING = re.compile(r"(?<![\w'])n'(?=[^'\n]*+'(?!\w))")  # N'Berg' is not a name like N'Dour
_BEYOND_ASCII = re.compile(r"[^\w\x00-\x7f]")


class Wanted(NamedTuple):
    value: str
    property: str = ""  # if given, the value counts only as that JSON property's


class Matcher:
    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._wanted = [(_spellings(each.value), each.property) for each in wanted]
        self._with_backslash = {form for each in wanted if "\\" in each.value for form in _forms(each.value)}
        spellings = {spelling for own, _property in self._wanted for spelling in own}
        self._needle = Needle(*spellings)
        # Any percent sign could hide a part of a value, unless that is all letters and digits.
        can_hide = not all(each.isascii() and each.isalnum() for each in spellings)
        self._sieve = Needle(*spellings, "%") if can_hide else self._needle

    def may_be_in(self, text: str) -> bool:
        """Cheap, and never False for a text with a match, or for several joined of which one has."""
        return self._sieve.may_be_in(text)

    def occurs_in(self, text: str) -> bool:
        """Whole or not, and in whichever property."""
        return self.may_be_in(text) and any(
            self._needle.is_written_in(without_percents(reading)) for reading in readings(text)
        )

    def find(self, text: str) -> set[tuple[int, str]]:
        """For each match, the value's place in the list, and the JSON property that has it or ""."""
        if not self.occurs_in(text):
            return set()
        found = self._find_in(Plain(text))
        if self._with_backslash:  # CORP\u12345 has no escape in it, but only its own value can tell
            found |= self._find_in(Plain(text, self._with_backslash), having="\\")
        return found

    def _find_in(self, plain: Plain, having: str = "") -> set[tuple[int, str]]:
        spans = [
            [span for each in own if having in each for span in _spans_of(each, plain.text)]
            for own, _property in self._wanted
        ]
        inside, found = _insides_around(sorted(chain(*spans)), plain.text), set()
        for number, (_own, property) in enumerate(self._wanted):
            places = (start for start, end in spans[number] if not (inside[start] or inside[end]))
            for owners in set(map(plain.owners_at, places)):
                if not property:
                    found.add((number, owners[-1] if owners else ""))
                elif _name(property) in map(_name, owners):
                    found.add((number, property))
        return found


def _name(property: str) -> str:
    return INVISIBLE.sub("", property).casefold()


def _forms(value: str) -> set[str]:
    """An accent may be a character of its own, and an invisible one may have come only with the paste."""
    pasted = {value, INVISIBLE.sub("", value)}
    return pasted | {normalize(form, each) for form in ("NFC", "NFD") for each in pasted}


def _spellings(value: str) -> set[str]:
    """In a URL's query a space is a plus."""
    folded = {without_percents(form).casefold() for form in _forms(value)}
    return {each.replace(" ", space) for each in folded for space in " +"} - {""}


def _spans_of(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Less those that are plainly inside a word, as digits are by chance in a long attachment."""
    start = -1
    while (start := text.find(value, start + 1)) >= 0:
        end = start + len(value)
        if not any(0 < at < len(text) and text[at - 1 : at + 1].isalnum() for at in (start, end)):
            yield start, end


def _insides_around(spans: list[tuple[int, int]], text: str) -> bytearray:
    """As `_insides`, for only the lines that these spans, which are in order, are on."""
    inside, line_end = bytearray(len(text) + 1), 0
    for start, end in spans:
        if end > line_end:
            line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", end) % len(inside)
            inside[line_start : line_end + 1] = _insides(text[line_start:line_end])
    return inside


def _insides(text: str) -> bytearray:
    """For each place in the text, 1 if the characters on both sides belong to one word, number or address."""
    text = _SQL_STRING.sub(" '", _BEYOND_ASCII.sub(lambda found: _stand_in(found[0]), text))
    inside = bytearray(len(text) + 1)
    for pattern in (_WORD, _DOTTED_NAME, _NUMBER_OR_DATE, _ADDRESS):
        for found in pattern.finditer(text):
            if pattern is not _ADDRESS or found["domain"]:
                start, end = found.span()
                inside[start + 1 : end] = b"\1" * (end - start - 1)
    return inside


@cache
def _stand_in(character: str) -> str:
    """The ASCII character that joins words as this one does, if there is one."""
    if "\ufe00" <= character <= "\ufe0f":  # a mark, but of the emoji before it
        return character
    if category(character).startswith("M") or character in "\xad\u200c\u200d":
        return "_"
    return {"\u2010": "-", "\u2011": "-", "\u2212": "-", "\u2019": "'"}.get(character, character)
