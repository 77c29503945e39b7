"""The policy file: what its entries say, and how the policies are written into one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

import yaml
from django.utils.translation import gettext as _

from retention.policies.models import Policy
from retention.policies.terms import Terms
from retention.policy_sets.syntax import Bare, Node, Problem, parse
from retention.store.chokaq import reason_name

TERMS = [term.name for term in fields(Terms)]
DEFAULTS = {term.name: term.default for term in fields(Terms) if term.default is not MISSING}

_SWITCHES = {name for name, default in DEFAULTS.items() if isinstance(default, bool)}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("null", "~")
_DOUBTFUL_NULLS = ("", "Null", "NULL")
_CONDITIONS = ("queue", "type", "failure_reason")
_PLAINLY_TEXT = re.compile(r"[^\W\d][\w./-]+|[0-9]+[hdy]")


@dataclass
class Entry:
    number: int  # from 1
    line: int
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def refuse(self, name: str, text: str) -> None:
        self.problems.append(Problem(self.lines.get(name, self.line), text, self.number, name))


@dataclass
class PolicyFile:
    """As written. Its problems are reported with those of its terms, so that one answer has them all."""

    entries: list[Entry] = field(default_factory=list)
    reason: str = ""
    problems: list[Problem] = field(default_factory=list)  # outside any entry


def read_file(content: bytes, *, as_json: bool) -> PolicyFile:
    root, file = parse(content, as_json=as_json), PolicyFile()
    parts = _fields_of(root, ("policies", "reason"), file.problems) if root.kind is dict else {}
    if reason := parts.get("reason"):
        if isinstance(reason.value, str):
            file.reason = _typed("reason", reason.value) or ""
        elif reason.kind is not object or reason.value is not None:
            file.problems.append(Problem(reason.line, _("Write the reason as text."), field="reason"))
    listed = parts.get("policies")
    if listed and listed.kind is list:
        file.entries = [_entry_of(node, number) for number, node in enumerate(listed.items, 1)]
    else:
        text = _('List the policies under the key policies. To remove every policy, write {"policies": []}.')
        file.problems.append(Problem((listed or root).line, text))
    return file


def _entry_of(node: Node, number: int) -> Entry:
    entry = Entry(number, node.line)
    if node.kind is not dict:
        entry.refuse("", _("Write a policy as fields, such as table and keep."))
        return entry
    for name, given in _fields_of(node, TERMS, entry.problems, number).items():
        entry.lines[name] = given.line
        if given.kind is not object:
            entry.refuse(name, _("Write one value. Each policy needs an entry of its own."))
        elif isinstance(given.value, Bare) and given.value in _DOUBTFUL_NULLS:
            # As from a template whose variable was not set. The default might widen or shorten the policy.
            if name in _CONDITIONS:
                entry.refuse(name, _("Write a name, in quotes if need be, or leave this field out for any."))
            else:
                entry.refuse(name, _("Write a value. An empty one is not taken for the default."))
        else:
            entry.values[name] = _typed(name, given.value)
    return entry


def _fields_of(
    node: Node, known: Collection[str], problems: list[Problem], entry: int | None = None
) -> dict[str, Node]:
    """With those that YAML's `<<` merges in, which its own fields override."""
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    first_lines: dict[str, int] = {}
    for key, value in node.pairs():
        name = key.value if key.kind is object else "?"
        if name in first_lines:
            text = _("This field is given twice. The first is on line %(line)d.") % {
                "line": first_lines[name]
            }
            problems.append(Problem(key.line, text, entry, name))
        elif name in known:
            own[name] = value
        elif name == "<<" and value.kind is dict:
            merged = _fields_of(value, known, problems, entry)
        elif name == "<<":
            problems.append(Problem(key.line, _("Merge one entry, by its anchor."), entry, name))
        else:
            text = _("Unknown field. The known ones are: %(names)s.") % {"names": ", ".join(known)}
            problems.append(Problem(key.line, text, entry, name))
        first_lines.setdefault(name, key.line)
    return merged | own


def _typed(name: str, value: Any) -> Any:
    if not isinstance(value, Bare):
        return value
    if value in _NULLS + _DOUBTFUL_NULLS:
        return None
    if name in _SWITCHES:
        return _TRUTHS.get(value.lower(), str(value))
    if name == "failure_reason" and re.fullmatch("0|[1-9][0-9]{0,8}", value):
        return int(value)
    return str(value)


def without_defaults(terms: Terms) -> dict[str, Any]:
    return {name: value for name, value in terms.as_json().items() if value != DEFAULTS.get(name, MISSING)}


def as_entry(terms: Terms) -> dict[str, Any]:
    reason = {} if terms.failure_reason is None else {"failure_reason": reason_name(terms.failure_reason)}
    return without_defaults(terms) | reason


def place_of(terms: Terms) -> tuple[str, str, str, int]:
    """The same on every installation, where a database's collation would not be."""
    queue, kind, reason = terms.conditions.folded()
    return terms.table, queue or "", kind or "", -1 if reason is None else reason


def as_document(policies: Iterable[Policy]) -> dict[str, Any]:
    return {"policies": [as_entry(terms) for terms in sorted(map(Terms.of, policies), key=place_of)]}


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Lists are indented under their key, as formatters would leave them."""
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """PyYAML quotes only what YAML 1.1 would misread, and other tools read 1.2."""
        style = None if _PLAINLY_TEXT.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**16)
