"""A job's text with its escapes undone and its case folded, and which JSON property has each part of it.

JSON is read wherever it turns up and for as long as it makes sense: an error message may quote it, and may
cut it off at either end. So no parser of whole documents would do.
"""

import re
from bisect import bisect_right
from collections.abc import Collection
from contextlib import suppress
from typing import TypeAlias

from retention.searches.matching import MOST_LEVELS, readings, unescaped

# The property that has a value comes last. Before it are those in whose strings that JSON lies.
Owners: TypeAlias = tuple[str, ...]

_INSIDE = r'(?:[^"\\\n]++|\\.)*+'
# By what is next to a quote, and not by counting quotes, which one stray quote would upset.
_START = re.compile(
    rf'"(?<!\\"){_INSIDE}"\s*+:\s*+(?:["\[{{]|-?\d|true|false|null|\Z)'  # not: for "anna": denied
    rf'|\[\s*+"|\A\s*+(?:\[|"{_INSIDE}(?!"\s*+\S))'
)
_TOKEN = re.compile(
    # A quote with a word after it opens the next string: this one was cut off.
    rf'\s*+(?:"(?P<string>{_INSIDE})(?P<end>"(?!\w)(?P<colon>\s*+:)?|)'
    r"|(?P<scalar>-?\d[\w.+-]*+|true|false|null)|(?P<mark>[\[\]{},]))"
)
_SURELY_AN_ESCAPE = re.compile(r'\\(?:"|u[0-9a-fA-F]{4})')
_KEPT_BACKSLASH = "\ufdd0"  # a noncharacter, which stands in for it while escapes are undone
# As in a URL, but for letters and digits, which nothing encodes: LIKE '%48213%' has no H in it.
_TAIL = "%[89ab][0-9a-f]"
_PERCENT = re.compile(
    rf"%(?:0[9ad]|2[0-9a-f]|3[a-f]|[46]0|[57][b-f]|[cd][0-9a-f]{_TAIL}|e[0-9a-f](?:{_TAIL}){{2}}"
    rf"|f[0-4](?:{_TAIL}){{3}})",
    re.IGNORECASE,
)


def without_percents(text: str) -> str:
    return _PERCENT.sub(_character, text) if "%" in text else text


def _character(found: re.Match[str]) -> str:
    with suppress(UnicodeDecodeError):
        return bytes.fromhex(found[0].replace("%", "")).decode()
    return found[0]


class Plain:
    def __init__(self, stored: str, as_written: Collection[str] = ()) -> None:
        """Wherever one of `as_written` stands, at any level, its backslashes begin no escape."""
        self._as_written = as_written
        self._parts: list[str] = []
        self._length = 0
        self._starts, self._owners = [0], [Owners()]
        self._read(stored, (), 0)
        text = "".join(self._parts)
        self.text = text.replace(_KEPT_BACKSLASH, "\\") if as_written else text

    def owners_at(self, place: int) -> Owners:
        return self._owners[bisect_right(self._starts, place) - 1]

    def _read(self, text: str, within: Owners, level: int) -> None:
        if level > MOST_LEVELS:
            self._add(text, within)
            return
        at = 0
        while start := _START.search(text, at):
            self._read_prose(text[at : start.start()], within, level)
            at = self._read_json(text, start.start(), within, level)
        self._read_prose(text[at:], within, level)

    def _read_prose(self, text: str, within: Owners, level: int) -> None:
        if "\\" not in (text := self._keeping(text)):
            self._add(text, within)
        elif _SURELY_AN_ESCAPE.search(text):
            self._read(unescaped(text), within, level + 1)
        elif level and '"' not in text:  # a string's own backslash, as in "CORP\\nancy"
            self._add(text, within)
        else:  # nothing tells CORP\nancy from Dear\nAnna, so it is read both ways
            self._add("\n".join(readings(text)), within)

    def _read_json(self, text: str, at: int, within: Owners, level: int) -> int:
        """Returns where the prose goes on."""
        brackets: list[Owners] = []  # for each that is open, whose its elements are
        owners = within
        while token := _TOKEN.match(text, at):
            at, mark = token.end(), token["mark"]
            if (string := token["string"]) is not None:
                if "\\" in string:
                    # Where it is surely JSON, "Acme Corp\nSmith Street" is not about CORP\nsmith.
                    is_sure = bool(brackets) or owners is not within
                    string = unescaped(self._keeping(string, any_case=not is_sure))
                self._add('"', within)
                self._read(string, owners, level + 1)
                self._add(token["end"], within)
                if token["colon"]:
                    owners = (*within, string)
                    continue
            else:
                # With a space, so that [1,213,500] is not taken for one number.
                self._add(", " if mark == "," else token[0], owners)
            if mark in ("[", "{"):
                brackets.append(owners if mark == "[" else within)
            elif mark in ("]", "}") and brackets:
                brackets.pop()
            if not brackets:
                break
            owners = brackets[-1]
        return at

    def _keeping(self, text: str, *, any_case: bool = True) -> str:
        if not self._as_written or "\\" not in text:
            return text
        pattern = "|".join(map(re.escape, sorted(self._as_written, key=len, reverse=True)))
        flags = re.IGNORECASE if any_case else re.NOFLAG
        return re.sub(pattern, lambda found: found[0].replace("\\", _KEPT_BACKSLASH), text, flags=flags)

    def _add(self, text: str, owners: Owners) -> None:
        if owners is not self._owners[-1]:
            self._starts.append(self._length)
            self._owners.append(owners)
        self._parts.append(text := without_percents(text).casefold())
        self._length += len(text)
