"""An entry as a person reads it. Shows even one that was tampered with, and says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from retention.audit import wording
from retention.audit.actions import ACTIONS, ERASURE_END_ACTIONS, ISSUE_RECEIPT, REPLACE_FILE
from retention.audit.models import Entry, Outcome
from retention.audit.provenance import ENDS, GRANT, QUEUE, Copy, Provenance, provenance_of, value_in
from retention.audit.verifications import standing_findings

_UNKNOWN_ACTION = _("%(actor)s did %(action)s on %(subject)s")
_TIMED_RUN = _("%(actor)s set the run %(subject)s to start later")
_COPIES = {
    Copy.ALL: _("Export: Yes"),
    Copy.PART: pgettext_lazy("of some of the rows", "Export: In part"),
    Copy.NONE: _("Export: No"),
}
_LISTED = 20
ERASURE_ENDS = [action.code for action in ERASURE_END_ACTIONS.values()]
_WITH_A_BYLINE = (GRANT, QUEUE, *ENDS, ISSUE_RECEIPT.code, REPLACE_FILE.code, *ERASURE_ENDS)


@dataclass(frozen=True)
class Line:
    entry: Entry
    provenance: Provenance = field(default_factory=Provenance)
    is_altered: bool = False
    altered_sources: tuple[int, ...] = ()  # other entries, from which its byline was read
    subject_url: str = ""

    @property
    def sentence(self) -> SafeString:
        entry = self.entry
        if entry.outcome != Outcome.OK:
            pattern = wording.ATTEMPTS.get(entry.action, wording.ANY_ATTEMPT)
        elif entry.action == QUEUE and value_in(entry.after, "not_before", str):
            pattern = _TIMED_RUN
        else:
            pattern = ACTIONS[entry.action].sentence if entry.action in ACTIONS else _UNKNOWN_ACTION
        subject = format_html("<bdi>{}</bdi>", wording.subject_name(entry))
        parts = {
            "actor": format_html("<strong><bdi>{}</bdi></strong>", self.actor),
            "action": format_html("<code>{}</code>", entry.action),
            "subject": format_html('<a href="{}">{}</a>', self.subject_url, subject)
            if self.subject_url
            else subject,
        }
        return mark_safe(conditional_escape(str(pattern)) % parts)

    @property
    def actor(self) -> str:
        """What an approval set off is the requester's doing, though it is stored as the last approver's."""
        requester = self.provenance.requested_by if self._carries_out_a_request else ""
        return wording.actor_name(requester or self.entry.actor)

    @property
    def _carries_out_a_request(self) -> bool:
        if self.entry.action == QUEUE:
            return not self.provenance.started_by
        if self.entry.action == REPLACE_FILE.code:
            return False
        is_own_step = self.entry.subject.startswith(("request:", "run:", "erasure:"))
        return bool(self.provenance.request) and not is_own_step

    @property
    def byline(self) -> list[str]:
        """Who asked, who agreed and whether there is a copy, on the entries where something takes effect."""
        found = self.provenance
        if not (self._carries_out_a_request or self.entry.action in _WITH_A_BYLINE):
            return []
        names = {
            "requester": wording.actor_name(found.requested_by),
            "approvers": ", ".join(found.approved_by),
        }
        if not found.requested_by:
            authority = ""
        elif found.approved_by:
            authority = _("Requested by %(requester)s, approved by %(approvers)s") % names
        elif found.request or found.started_by == found.requested_by:
            authority = _("Requested by %(requester)s, no approval needed") % names
        else:
            authority = _("Policy set by %(requester)s, no approval needed") % names
        return [str(part) for part in (authority, found.copy and _COPIES[found.copy]) if part]

    @property
    def happened(self) -> bool:
        return self.entry.outcome == Outcome.OK

    @property
    def is_doubtful(self) -> bool:
        return self.is_altered or bool(self.altered_sources)

    @property
    def reason(self) -> str:
        return wording.reason_of(self.entry)

    @property
    def warnings(self) -> list[str]:
        codes = value_in(self.entry.details, "warnings", list) or []
        return [str(wording.WARNINGS.get(str(code), code)) for code in codes]

    @property
    def before(self) -> dict[str, str | None]:
        return _facts(self.entry.before)

    @property
    def after(self) -> dict[str, str | None]:
        after = self.entry.after
        return _facts(_without(after, "export") if self.provenance.copy else after)

    @property
    def changes(self) -> list[tuple[str, str, str]]:
        """Label, old value and new value, of an entry that has both a before and an after."""
        before, after = self.before, self.after
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        rows = [(key, before.get(key) or "—", after.get(key) or "—") for key in changed]
        return rows if before and after else []

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The values of something new, which has no "before" to set beside them."""
        return [] if self.before else [(key, value) for key, value in self.after.items() if value]

    @property
    def details(self) -> list[tuple[str, str]]:
        facts = _facts(_without(self.entry.details, "warnings"))
        return [(key, value or "—") for key, value in facts.items()]

    @property
    def totals(self) -> list[tuple[str, int]]:
        """The counts among the details, less the zeros of a breakdown."""
        return [
            (wording.field_label(path), value)
            for path, value in _flat(_without(self.entry.details, "request"))
            if type(value) is int and (value or len(path) == 1)
        ]


def lines_of(entries: Sequence[Entry]) -> list[Line]:
    """For entries that `reading.read` gave."""
    findings, provenance = standing_findings(), provenance_of(entries)

    def is_altered(entry: Entry) -> bool:
        return not entry.fits or any(finding.covers(entry.id) for finding in findings)

    lines = []
    for entry in entries:
        found = provenance[entry.id]
        sources = [source.id for source in found.sources if source.id != entry.id and is_altered(source)]
        lines.append(Line(entry, found, is_altered(entry), tuple(sources)))
    return lines


def _without(values: Any, name: str) -> Any:
    return (
        {key: value for key, value in values.items() if key != name} if isinstance(values, dict) else values
    )


def _facts(values: Any) -> dict[str, str | None]:
    return {
        wording.field_label(path): _shown(path[-1] if path else "", value) or None
        for path, value in _flat(values)
    }


def _flat(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        # A DLQ policy stores the switch too, but only the safeguards decide its export.
        for key in sorted(_without(value, "export") if value.get("table") == "dlq" else value):
            yield from _flat(value[key], (*path, key))
    elif path or value is not None:
        yield path, value


def _shown(name: str, value: Any) -> str:
    if isinstance(value, list):
        items = [_shown(name, item) for item in value[:_LISTED]]
        more = [f"… (+{len(value) - _LISTED})"] if len(value) > _LISTED else []
        return ("; " if any(isinstance(item, dict | list) for item in value) else ", ").join(items + more)
    if isinstance(value, dict):
        window = wording.window_in_words(value) if name == "windows" else ""
        return window or ", ".join(f"{label}: {text}" for label, text in _facts(value).items() if text)
    return wording.value_in_words(name, value)
