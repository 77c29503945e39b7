"""An entry as a person reads it. Makes no query, and shows even an entry that was tampered with."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from retention.audit.actions import ACTIONS
from retention.audit.models import Entry, Outcome
from retention.audit.wording import ANY_ATTEMPT, ATTEMPTS, field_label

_NOT_PEOPLE = {
    "(worker)": _("The worker"),
    "(shell)": _("Someone at the shell"),
    "(web)": _("A visitor"),
    "(api)": _("An API client"),
}
# By subject and stored label, so that an account of the same name keeps it.
_SETTINGS = {
    ("safeguards", "safeguards"): pgettext_lazy("what an actor changed", "safeguards"),
    ("pacing", "pacing"): pgettext_lazy("what an actor changed", "pacing"),
}
_WARNINGS = {
    "waive_minimum": _("Minimum retention waived"),
    "skip_export": _("No export: cannot be undone"),
}
_UNKNOWN_ACTION = _("%(actor)s did %(action)s on %(subject)s")
_LISTED = 20


@dataclass(frozen=True)
class Line:
    entry: Entry
    subject_url: str = ""

    @property
    def sentence(self) -> SafeString:
        entry = self.entry
        if entry.outcome != Outcome.OK:
            pattern = ATTEMPTS.get(entry.action, ANY_ATTEMPT)
        else:
            pattern = ACTIONS[entry.action].sentence if entry.action in ACTIONS else _UNKNOWN_ACTION
        label = _SETTINGS.get((entry.subject, entry.subject_label), entry.subject_label)
        subject = format_html("<bdi>{}</bdi>", label or entry.subject)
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
        return str(_NOT_PEOPLE.get(self.entry.actor, self.entry.actor))

    @property
    def happened(self) -> bool:
        return self.entry.outcome == Outcome.OK

    @property
    def warnings(self) -> list[str]:
        codes = self.entry.details.get("warnings") if isinstance(self.entry.details, dict) else None
        return [str(_WARNINGS.get(str(code), code)) for code in codes] if isinstance(codes, list) else []

    @property
    def before(self) -> dict[str, Any]:
        return {field_label(key): value for key, value in _flat(self.entry.before)}

    @property
    def after(self) -> dict[str, Any]:
        return {field_label(key): value for key, value in _flat(self.entry.after)}

    @property
    def changes(self) -> list[tuple[str, str, str]]:
        """Label, old value and new value, of an entry that has both a before and an after."""
        before, after = self.before, self.after
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        rows = [(key, _shown(before.get(key)), _shown(after.get(key))) for key in changed]
        return rows if before and after else []

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The values of something new, which has no "before" to set beside them."""
        given = {} if self.before else self.after
        return [(key, _shown(value)) for key, value in given.items() if value not in (None, "", [])]

    @property
    def details(self) -> list[tuple[str, str]]:
        return [
            (field_label(key), _shown(value)) for key, value in _flat(self.entry.details) if key != "warnings"
        ]

    @property
    def totals(self) -> list[tuple[str, int]]:
        """The counts among the details, less the zeros of a breakdown."""
        return [
            (field_label(key), value)
            for key, value in _flat(self.entry.details)
            if type(value) is int and (value or ": " not in key)
        ]


def _flat(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _flat(value[key], (*path, key))
    elif isinstance(value, list) and len(value) > _LISTED:
        yield ": ".join(path), [*value[:_LISTED], f"… (+{len(value) - _LISTED})"]
    elif path or value is not None:
        yield ": ".join(path), value


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    if isinstance(value, list):
        value = ", ".join(map(_shown, value))
    return "—" if value in (None, "") else str(value)
