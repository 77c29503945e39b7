"""Finding the stacks in .NET's error text: unbroken runs of frames and of the markers between them.

Every pattern here takes linear time: a repeat is possessive or bounded, or steps back over one line once.
"""

import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from retention.causes.names import source_name

# "at", in the languages of .NET Framework. Any word at all would let more messages pass for frames.
_AT_WORDS = (
    *("at", "bei", "à", "en", "em", "na", "in", "a", "w", "v", "bij", "vid", "ved", "kohteessa", "konum:"),
    *("a következő helyen:", "в", "σε", "عند", "ב-", "在", "於", "于", "場所", "위치:"),
)
_AT = rf"\n   (?:{'|'.join(_AT_WORDS)}) "
_METHOD = r"([^\s(]++)\("
# After the parameters may come an iterator's own method, and then a line number or an offset.
_FRAME = rf"{_AT}{_METHOD}[^()\n]*+\)(?:\+[^\s(]++\(\))?(?: [^\n]*(?: \d++\.?|0x[0-9a-f]++))?"
# In any language, an indented marker ends an inner exception, and one at the margin tells of a rethrow.
_MARKER = r"\n(?:   )?--- ?[^\n\d@>-]{1,120}+---"
_INNER_END = "\n   ---"

_MOST_LINES, _MOST_BLOCKS = 100, 500
_STACK = re.compile(rf"(?:(?:{_FRAME}|{_MARKER})[ \r]*+(?![^\n])){{1,{_MOST_LINES}}}")
# Lines that begin like a stack's. This is several times as quick to find.
_LINE_START = rf"(?:{_AT[2:]}|   ---|---)"
_BLOCK = re.compile(rf"\n{_LINE_START}[^\n]*+(?:\n{_LINE_START}[^\n]*+){{0,{_MOST_LINES - 1}}}")
_FRAME_START = re.compile(_AT + _METHOD)
_GENERATED = ("InvokeStub_", "DynamicClass.")  # by the runtime, as are methods with no type

CACHE_BYTES = 4 * 2**20
_BYTES_PER_ENTRY = 600  # beside its text
_MOST_OF_ONE_LENGTH = 16


class Stack(NamedTuple):
    own: str  # its first frame of the application's own code, if any
    top: str  # its first frame
    inner_ends: int  # how many inner exceptions end in it


class Stacks:
    """Remembers the stacks it has read, since few of them recur under many messages. It keeps no message."""

    def __init__(self, library_prefixes: tuple[str, ...]) -> None:
        self._library_prefixes = library_prefixes
        # By length, because comparing kilobytes of text is many times as quick as hashing them.
        self._known: dict[int, tuple[tuple[str, Stack], ...]] = {}
        self._bytes = 0

    def known(self, text: str, start: int, end: int) -> Stack | None:
        for lines, stack in self._known.get(end - start, ()):
            if text.startswith(lines, start):
                return stack
        return None

    def within(self, text: str) -> Iterator[tuple[int, int, Stack]]:
        """Each with its start and end. A stack of very many lines comes in parts that touch."""
        for block in islice(_BLOCK.finditer(text), _MOST_BLOCKS):
            start, end = block.span()
            if stack := self.known(text, start, end):
                yield start, end, stack
            else:
                for found in _STACK.finditer(text, start, end):
                    yield *found.span(), self.known(text, *found.span()) or self._learn(found[0])

    def _learn(self, lines: str) -> Stack:
        own = top = ""
        for frame in _FRAME_START.finditer(lines):
            name = source_name(frame[1])
            if "." in name and not name.startswith(_GENERATED):
                top = top or name
                if not f"{name}.".startswith(self._library_prefixes):
                    own = name
                    break
        stack = Stack(own, top, lines.count(_INNER_END))
        size = sum(map(sys.getsizeof, (lines, own, top))) + _BYTES_PER_ENTRY
        if size <= CACHE_BYTES // 16:
            if self._bytes + size > CACHE_BYTES:
                self._known, self._bytes = {}, 0
            others = self._known.get(len(lines), ())
            self._known[len(lines)] = ((lines, stack), *others[: _MOST_OF_ONE_LENGTH - 1])
            self._bytes += size
        return stack


def starts_with_inner_end(text: str, start: int) -> bool:
    return text.startswith(_INNER_END, start)


def mended(text: str) -> tuple[str, bool]:
    """Also whether it was cut off inside a stack. A last frame counts if the whole of its name is there."""
    last = text.rfind("\n")
    if last < 0 or not text.startswith("\n   ", last) or _STACK.match(text, last):
        return text, False
    frame = _FRAME_START.match(text, last)
    return f"{text[: frame.end()]})" if frame else text, True
