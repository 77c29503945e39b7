"""Reading what .NET's `Exception.ToString()` writes, and the queue's variations on it.

    Outer: message
     ---> Inner: message
       at the inner exception's frames
       --- End of inner exception stack trace ---
       at the outer exception's frames

So all the types and messages come first, and the frames follow from the innermost outwards.
"""

import re
from itertools import islice

from retention.causes.stacks import Stack, Stacks, mended, starts_with_inner_end

_FATAL, _LAST_ERROR, _ARROW = "FATAL: ", "Last error: ", " ---> "
_LAST_ERROR_WITHIN = 500

_TYPE = r"(?=\w*+(?:[.+`]|(?<=Exception)))([^\W\d][\w.+`]{0,999}+)"
# Type arguments, an error code, and then the message or the lack of one.
_AFTER_TYPE = rf"(?:\[[^\s:]*+)?( \([0-9A-Fa-fx, -]{{1,30}}+\))?(?=: |:?\r?(?![^\n])|{_ARROW})"
_HEADER = re.compile(_TYPE + _AFTER_TYPE)
# The leading `.*` makes each find the last.
_INNER_ON_ITS_OWN_LINE = re.compile(rf"(?s:.*)\n{_ARROW}{_TYPE}{_AFTER_TYPE}")
_INNER_IN_THE_LINE = re.compile(
    rf"(?s:.*){_ARROW}(?=[\w.+`]*Exception){_TYPE}{_AFTER_TYPE}"
)  # .NET Framework
# These write no marker after their inner exception. Nor do those that write an error code.
_UNMARKED = (
    "System.IO.FileNotFoundException",
    "System.IO.FileLoadException",
    "System.BadImageFormatException",
)

# An aggregate lists its further exceptions after its frames, each from "---> (Inner Exception #1)" to "<---".
_SIBLING = "---> ("
# It begins with the dashes that both edges have, since a pattern with a fixed start is much quicker to find.
_SIBLING_EDGE = re.compile(
    r"---(?:(?:(?<=\n---)|(?<=\n ---))> \([^()\n\d]{1,60}+\d++\) |(?<=<---)(?![^\r\n]))"
)
_MOST_EDGES = 20_000
# Nothing, or remoting's "Exception rethrown at [0]:".
_NO_BREAK = re.compile(r"\s*+(?:[^\n\[]{1,60}+\[\d++\]:\s*+)?")


def read_trace(text: str, stacks: Stacks) -> tuple[str, str]:
    """The innermost exception's type as it is printed, and the frame to blame. Either may be empty."""
    if text.startswith("   "):
        text = f"\n{text}"
    start = text.find("\n   ")
    if start < 0:
        return "", ""
    # Most texts are messages followed by one stack that has been seen before.
    stack = stacks.known(text, start, len(text))
    if stack and _SIBLING not in (messages := text[:start]):
        return _innermost_type(messages, stack.inner_ends > 0), stack.own or stack.top

    text, is_cut_off = mended(_without_siblings(text))
    messages, parts = _apart(text, stacks)
    frames = [part.own for part in parts] + [part.top for part in parts]
    may_have_inner = is_cut_off or any(part.inner_ends for part in parts)
    return _innermost_type(messages, may_have_inner), next(filter(None, frames), "")


def _without_siblings(text: str) -> str:
    """Of an aggregate's exceptions, only the first."""
    if _SIBLING not in text:
        return text
    kept, depth, start = [], 0, 0
    for edge in islice(_SIBLING_EDGE.finditer(text), _MOST_EDGES):
        if edge[0] != "---":
            if not depth:
                kept.append(text[start : text.rindex("\n", 0, edge.start())])
            depth += 1
        elif depth:
            depth, start = depth - 1, edge.end()
    return "".join(kept if depth else [*kept, text[start:]])


def _apart(text: str, stacks: Stacks) -> tuple[str, list[Stack]]:
    """The types with their messages, and the parts of the real stack.

    Frames that are followed by other text and then by more frames were only quoted in a message.
    """
    messages: list[str] = []
    parts: list[Stack] = []
    reached = 0
    for start, end, stack in stacks.within(text):
        if not (stack.top or stack.inner_ends or start == reached):
            continue
        between, reached = text[reached:start], end
        # Some exceptions, such as SqlException, write details of their own after their frames.
        are_details = starts_with_inner_end(text, start) and _ARROW not in between
        if not (parts and (are_details or _NO_BREAK.fullmatch(between))):
            if quoted_inners := sum(part.inner_ends for part in parts):
                messages[-1] = messages[-1].rsplit(_ARROW, quoted_inners)[0]
            messages.append(between)
            parts = []
        parts.append(stack)
    return "".join(messages), parts


def _innermost_type(messages: str, may_have_inner: bool) -> str:
    if messages.startswith(_FATAL):
        return ""
    outer = _HEADER.match(messages)
    if not outer and (start := messages.find(_LAST_ERROR, 0, _LAST_ERROR_WITHIN)) >= 0:
        outer = _HEADER.match(messages, start + len(_LAST_ERROR))
    if _ARROW in messages:
        inner = _INNER_ON_ITS_OWN_LINE.match(messages)
        if inner and (may_have_inner or "Exception" in inner[1]):
            return inner[1]
        # Without a sign of an inner exception, an arrow inside a line is part of the message.
        if may_have_inner or (outer and (outer[2] or outer[1] in _UNMARKED)):
            outer = _INNER_IN_THE_LINE.match(messages) or outer
    return outer[1] if outer else ""
