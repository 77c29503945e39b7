"""Whether a job's text holds a needle, whatever its case and however JSON has escaped it.

A text has several `readings`: as stored, with its escapes undone, and so on for JSON inside a string. To
make them is dear, so `Needle.may_be_in` first rules out most texts. A stricter test, such as for a whole
value, can stand on those same two.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from json.decoder import scanstring  # type: ignore[attr-defined]
from unicodedata import east_asian_width

# Each level doubles the backslashes, so real data stops far short. A limit keeps the time linear.
MOST_LEVELS = 10

_SHORT_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_LONE_BACKSLASH = re.compile(r'\\(?![/"bfnrt]|u[0-9a-fA-F]{4})')
# Escaped themselves, these can make up an escape of the next level.
_PARTS_OF_ESCAPES = "\\bfnrtu0123456789abcdefABCDEF"
_BASIC_PLANE = 0x10000


def telling_length(characters: Iterable[str]) -> int:
    """A wide character counts twice: two Chinese characters are a whole name."""
    return sum(1 + (east_asian_width(each) == "W") for each in characters)


def readings(text: str) -> Iterator[str]:
    yield text
    for _level in range(MOST_LEVELS):
        if "\\" not in text or (plainer := unescaped(text)) == text:
            return
        yield (text := plainer)


def unescaped(text: str) -> str:
    """One level, in any text. It is first made one valid JSON string, for the decoder written in C."""
    text = text.replace("\\\\", "\\u005c").replace('\\"', '"')
    text = _LONE_BACKSLASH.sub(r"\\u005c", text).replace('"', '\\"')
    return scanstring(f'{text}"', 0, False)[0]


class Needle:
    """Given several texts, it is found wherever any of them is."""

    def __init__(self, *texts: str) -> None:
        self._folded = list({text.casefold() for text in texts})
        letters = set("".join(self._folded))
        # Every character that could take part in a match, such as K and the Kelvin sign for k.
        alike = letters | {each for each, folded in _foldings().items() if letters.intersection(folded)}
        self._escape = _escapes_of(alike)
        self._ascii = [each for each in self._folded if each.isascii()]
        self._beyond_ascii = [each for each in alike if not each.isascii()]
        self._beyond_plane = any(ord(each) >= _BASIC_PLANE for each in letters)

    def is_in(self, text: str) -> bool:
        return self.may_be_in(text) and any(map(self.is_written_in, readings(text)))

    def may_be_in(self, text: str) -> bool:
        """Never False for a match: one that is not written out needs an escape of one of its characters."""
        return self.is_written_in(text) or ("\\" in text and self._escape.search(text) is not None)

    def is_written_in(self, text: str) -> bool:
        if not text.isascii():
            if self._beyond_plane or any(map(text.__contains__, self._beyond_ascii)):
                return any(map(text.casefold().__contains__, self._folded))
            # One letter beyond ASCII makes the whole text ten times slower to fold.
            text = text.encode(errors="surrogatepass").lower().decode("latin-1")
        else:
            text = text.lower()
        for each in self._ascii:  # noqa: SIM110 (faster)
            if each in text:
                return True
        return False


@cache
def _foldings() -> dict[str, str]:
    """The characters of the basic plane that folding changes. None from beyond it folds into it."""
    return {each: folded for each in map(chr, range(_BASIC_PLANE)) if (folded := each.casefold()) != each}


def _escapes_of(characters: set[str]) -> re.Pattern[str]:
    """Finds an escape of any of these, after however many backslashes, and so at any level."""
    wanted = characters.union(_PARTS_OF_ESCAPES)
    codes = {f"{ord(each):04x}" for each in wanted if ord(each) < _BASIC_PLANE}
    if len(codes) < len(wanted):
        codes |= {f"d{digit}.." for digit in "89ab"}  # the first half of any surrogate pair
    short = (re.escape(letter) for each, letter in _SHORT_ESCAPES.items() if each in characters)
    return re.compile(rf"\\(?:{'|'.join([f'u{_any_of(codes)}', *short])})")


def _any_of(codes: set[str]) -> str:
    """As a tree, digit by digit, so that the escape of any other character is passed over at once."""
    branches = []
    for digit in sorted({code[0] for code in codes if code}):
        rest = _any_of({code[1:] for code in codes if code[0] == digit})
        branches.append((f"[{digit}{digit.upper()}]" if digit.isalpha() else digit) + rest)
    return f"(?:{'|'.join(branches)})" if branches else ""
