"""YAML or JSON as a tree whose nodes know their lines.

A YAML loader guesses the type of each unquoted word, and would turn the queues `no`, `007` and `1.10` into
False, 7 and 1.1. So only the parser is used, and such a word stays `Bare` until its field gives it a type.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson
import yaml
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from retention.core.errors import shortened

# The most policies that the tables can have fit several times over, with comments.
MOST_BYTES = 1024 * 1024
MOST_VALUES = 50_000
MOST_LEVELS = 8  # a policy's values lie at the fourth

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s,:\[\]{}"]+|[\[\]{}\n]')
_LOOKS_LIKE_SPACE = re.compile("[\t\xa0]")
_TEXT_TAG = "tag:yaml.org,2002:str"


class Bare(str):
    """Written without quotes."""


class Problem(NamedTuple):
    line: int
    text: str
    entry: int | None = None  # from 1
    field: str = ""

    def __str__(self) -> str:
        place = _("Line %(line)d, entry %(entry)d") if self.entry else _("Line %(line)d")
        name = f", {shortened(self.field, 40)}" if self.field else ""
        return f"{place % {'line': self.line, 'entry': self.entry}}{name}: {self.text}"


@dataclass
class Node:
    line: int
    kind: type  # dict, list, or object for a single value
    value: Any = None
    items: list["Node"] = field(default_factory=list)  # of a dict: each key, then its value
    size: int = 1  # in values, with every alias written out

    def pairs(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.items[::2], self.items[1::2], strict=True)


def parse(content: bytes, *, as_json: bool) -> Node:
    if len(content) > MOST_BYTES:
        raise ValidationError(_("A policy file can have at most %(most)d MB.") % {"most": MOST_BYTES >> 20})
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _refusal(content.count(b"\n", 0, error.start) + 1, _("Save the file as UTF-8.")) from None
    tree = _Tree()
    if text.strip():
        (_read_json if as_json else _read_yaml)(text, tree)
    if tree.root is None or tree.root.value == "":
        raise ValidationError(_('The file is empty. To remove every policy, write {"policies": []}.'))
    return tree.root


class _Tree:
    """Grows a value at a time, so that a file is refused as soon as it is too deep or too large."""

    def __init__(self) -> None:
        self.root: Node | None = None
        self._open: list[Node] = []
        self._size = 0

    def add(self, node: Node) -> None:
        self._size += node.size
        if self._size > MOST_VALUES:
            message = _("The file has more than %(most)d values, counting all that its aliases repeat.")
            raise _refusal(self._open[-1].line, message % {"most": MOST_VALUES})
        if self._open:
            self._open[-1].items.append(node)
        else:
            self.root = node

    def open(self, node: Node) -> None:
        if len(self._open) == MOST_LEVELS:
            raise _refusal(
                node.line, _("Nest lists and objects at most %(limit)d deep.") % {"limit": MOST_LEVELS}
            )
        self.add(node)
        self._open.append(node)

    def close(self) -> None:
        node = self._open.pop()
        node.size += sum(item.size for item in node.items)

    def is_inside(self, node: Node) -> bool:
        return any(node is outer for outer in self._open)


def _read_json(text: str, tree: _Tree) -> None:
    """The parser drops lines and repeated keys, so the tree is built from the tokens of what it accepts."""
    tokens, line = _JSON_TOKEN.finditer(text), 1
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise _refusal(error.lineno, _("This is not valid JSON: %(cause)s") % {"cause": error.msg}) from None
    for token in (match[0] for match in tokens):
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            tree.open(Node(line, dict if token == "{" else list))
        elif token in ("}", "]"):
            tree.close()
        else:
            tree.add(Node(line, object, orjson.loads(token)))


def _read_yaml(text: str, tree: _Tree) -> None:
    anchors: dict[str, Node] = {}
    for event in _events(text):
        line = event.start_mark.line + 1
        if isinstance(event, yaml.DocumentStartEvent) and tree.root:
            raise _refusal(line, _("A second document begins here. Put all the policies in one list."))
        if isinstance(event, yaml.CollectionEndEvent):
            tree.close()
        elif isinstance(event, yaml.AliasEvent):
            if (target := anchors.get(event.anchor or "")) is None or tree.is_inside(target):
                raise _refusal(
                    line, _("No finished anchor has this name. Put text that begins with * in quotes.")
                )
            tree.add(target)
        elif isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            node = _node_of(event, line)
            (tree.add if node.kind is object else tree.open)(node)
            if event.anchor:
                anchors[event.anchor] = node


def _node_of(event: yaml.ScalarEvent | yaml.CollectionStartEvent, line: int) -> Node:
    if event.tag not in (None, _TEXT_TAG):
        raise _refusal(line, _("Tags are not read. Put text that begins with ! in quotes."))
    if isinstance(event, yaml.ScalarEvent):
        return Node(line, object, event.value if event.style or event.tag else Bare(event.value))
    return Node(line, dict if isinstance(event, yaml.MappingStartEvent) else list)


def _events(text: str) -> Iterator[Any]:
    try:
        yield from yaml.parse(text, yaml.CBaseLoader)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise _refusal(line, _("Remove the control characters.")) from None
    except yaml.MarkedYAMLError as error:
        mark, begun = error.problem_mark, error.context_mark
        assert mark
        sentences = [_("This is not valid YAML: %(cause)s.") % {"cause": error.problem}]
        if "alias" in (error.context or ""):
            sentences.append(_("Put a schedule that begins with * in quotes."))
        elif _LOOKS_LIKE_SPACE.search("".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1])):
            sentences.append(_("Replace tabs and no-break spaces with plain spaces."))
        elif begun and begun.line != mark.line:
            sentences.append(_("That part begins on line %(line)d.") % {"line": begun.line + 1})
        raise _refusal(mark.line + 1, " ".join(sentences)) from None


def _refusal(line: int, text: str) -> ValidationError:
    return ValidationError(str(Problem(line, text)))
