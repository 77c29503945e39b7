"""A policy's terms, how they are checked, and the terms of a request to change them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from approvals.stored import Stored
from approvals.text import is_storable
from retention.core.errors import invalid
from retention.core.periods import clean_keep, clean_period, span_of
from retention.core.serializers import ParsedText, StrictBoolean, StrictPattern, StrictSerializer, cleaned
from retention.filters.meaning import name_as_meant
from retention.filters.spelling import tidy_name
from retention.filters.validation import MAX_NAME_LENGTH, ReasonField
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.schedules import MAX_SCHEDULE_LENGTH, check_steps, clean_schedule, clean_time_zone
from retention.safeguards.models import Safeguards
from retention.store.additions import Losses
from retention.store.errors import StoreError
from retention.store.filters import fold
from retention.store.tables import Table

_TRUE_OR_FALSE = _("Write true or false.")
_CONDITION = "Null for any. It never changes."


@dataclass(frozen=True, kw_only=True)
class Terms(Stored):
    """The defaults are a new policy's."""

    table: str
    queue: str | None = None
    type: str | None = None
    failure_reason: int | None = None
    keep: str
    waive_minimum: bool = False
    schedule: str | None = None
    time_zone: str = "UTC"
    enabled: bool = True
    export: bool = False
    export_keep: str | None = None

    @classmethod
    def of(cls, policy: Policy) -> Self:
        return cls.read(policy.terms())

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.queue, self.type, self.failure_reason)


@dataclass(frozen=True)
class PolicyRequestTerms(Stored):
    policy: int | None
    before: Terms | None  # None for a new policy
    after: Terms | None  # None for a deleted one
    # The table's policies when it was asked. Each leaves out the terms that are at their defaults.
    dlq_policies: list[dict[str, Any]] = field(default_factory=list)
    store: dict[str, Any] | None = None  # the job store's identity, if one was pinned
    losses: Losses = field(default_factory=list)
    archive_policies: list[dict[str, Any]] = field(default_factory=list)
    minimum_days: int | None = None  # of a waiver: the minimum that it is given against
    loosenings: list[dict[str, Any]] = field(default_factory=list)  # the first few that need pointing out
    loosening_count: int = 0

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        sides = {side: stored[side] and Terms.read(stored[side]) for side in ("before", "after")}
        return super().read({**stored, **sides})

    def as_json(self) -> dict[str, Any]:
        # The history and the period report find any request's waiver under this key.
        stored = super().as_json() | {"waive_minimum": self.minimum_days is not None}
        always = ["policy", "before", "after"]
        always += ["dlq_policies"] if self.whole.table == Table.DLQ else []
        always += ["minimum_days"] if stored["waive_minimum"] else []
        return {key: value for key, value in stored.items() if value or key in always}

    @property
    def whole(self) -> Terms:
        terms = self.after or self.before
        assert terms
        return terms

    @property
    def policies(self) -> list[Policy]:
        """The table's policies when it was asked. Not to be saved."""
        return [
            with_terms(
                Policy(pk=each["id"], waived_days=each.get("waived_days")),
                Terms.read({**each, "table": self.whole.table}),
            )
            for each in self.dlq_policies or self.archive_policies
        ]


def as_reviewed(policy: Policy) -> dict[str, Any]:
    """All of it that bears on what another policy does, for `PolicyRequestTerms.policies`."""
    terms = policy.terms()
    usual = {name: terms[name] for name in ("queue", "keep", "enabled")}
    rare = {name: terms[name] for name in ("type", "failure_reason", "export_keep")}
    if policy.waive_minimum:
        rare |= {"waive_minimum": True, "waived_days": policy.waived_days}
    return {"id": policy.pk} | usual | {name: value for name, value in rare.items() if value is not None}


def _clean_name(value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or not is_storable(value):
        raise ValidationError(_("Write a name, or send null for any."))
    if len(value) > MAX_NAME_LENGTH:
        raise ValidationError(_("Write at most %(limit)d characters.") % {"limit": MAX_NAME_LENGTH})
    return value.rstrip(" ")


def _clean_export_keep(value: object) -> str | None:
    return None if value is None else clean_period(value)


class TermsSerializer(StrictSerializer):
    table = StrictPattern(
        rf"^({'|'.join(Table.values)})\Z",
        help_text="archive, dlq or metrics. It never changes.",
        problem=_("Write archive, dlq or metrics."),
    )
    keep = ParsedText(clean_keep, help_text="Hours, days or years, such as 12h, 30d or 7y, or forever.")
    queue = ParsedText(_clean_name, max_length=MAX_NAME_LENGTH, allow_null=True, help_text=_CONDITION)
    type = ParsedText(_clean_name, max_length=MAX_NAME_LENGTH, allow_null=True, help_text=_CONDITION)
    failure_reason = ReasonField(
        known_only=True, allow_null=True, help_text=f"Only for the DLQ: its number or its name. {_CONDITION}"
    )
    waive_minimum = StrictBoolean(
        help_text="Allows a keep under the table's minimum. Only with a condition, and always by approval.",
        problem=_TRUE_OR_FALSE,
    )
    schedule = ParsedText(
        clean_schedule,
        max_length=MAX_SCHEDULE_LENGTH,
        allow_null=True,
        help_text="Five cron fields. With none it runs only when asked.",
    )
    time_zone = ParsedText(clean_time_zone, help_text="Of the schedule, such as Europe/Berlin.")
    enabled = StrictBoolean(
        help_text="A disabled policy keeps its rows, unless a narrower one applies.", problem=_TRUE_OR_FALSE
    )
    export = StrictBoolean(
        help_text="Export rows before deleting them. Only for the archive.", problem=_TRUE_OR_FALSE
    )
    export_keep = ParsedText(
        _clean_export_keep,
        allow_null=True,
        help_text="How long its exports stay, such as 7y. Null follows the safeguard, the DLQ's least.",
    )

    def validate_table(self, table: str) -> str:
        return Table(table).value

    def validate_schedule(self, schedule: str | None) -> str | None:
        # A policy that has such a schedule already can still be disabled or changed.
        if schedule != self.context.get("schedule"):
            check_steps(schedule)
        return schedule


def with_names_as_meant(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """For a new policy. It may ask the job store, so it comes before the console's lock."""
    meant, table = dict(given), given.get("table")
    for field_name, part in (("queue", "queues"), ("type", "types")):
        name = given.get(field_name)
        if not (isinstance(name, str) and name.strip() and is_storable(name) and table in Table.values):
            continue
        try:
            meant[field_name] = name_as_meant(part, name, Table(table))
        except StoreError:
            message = _(
                "This name has a space round it, and the job store cannot say now whether it is really "
                "spelt so. Remove the space, or try again later."
            )
            raise invalid(field_name, message) from None
    return meant


def clean_terms(given: Mapping[str, Any], before: Terms | None = None) -> Terms:
    """The whole terms of a new policy, or of `before` with the given fields changed. Reports every field."""
    start = before or Terms(table="", keep="")
    serializer = TermsSerializer(data={**start.as_json(), **given}, context={"schedule": start.schedule})
    terms = Terms(**cleaned(serializer))
    if before:
        for name in ("table", *Conditions._fields):
            if _loosely(getattr(terms, name)) != _loosely(getattr(before, name)):
                raise invalid(name, _("This never changes. Create another policy instead."))
        terms = replace(terms, queue=before.queue, type=before.type)
    _check_suits_the_table(terms)
    check_minimum(before, terms)
    check_export_keep(before, terms)
    return terms


def _loosely(value: object) -> object:
    return fold(tidy_name(value)) if isinstance(value, str) else value


def _check_suits_the_table(terms: Terms) -> None:
    if terms.type and terms.table == Table.METRICS:
        raise invalid("type", _("Metrics have no job type. Leave this out."))
    if terms.failure_reason is not None and terms.table != Table.DLQ:
        raise invalid("failure_reason", _("Only a DLQ policy can name a failure reason. Leave this out."))
    if terms.export and terms.table != Table.ARCHIVE:
        raise invalid(
            "export", _("Only an archive policy can ask for it. The safeguards decide for the DLQ.")
        )
    if terms.export_keep and not (terms.export or terms.table == Table.DLQ):
        raise invalid("export_keep", _("This policy makes no exports. Switch them on, or leave this out."))
    if terms.waive_minimum and terms.table == Table.METRICS:
        raise invalid("waive_minimum", _("Metrics have no minimum to waive. Leave this out."))
    if terms.waive_minimum and terms.conditions.are_none:
        message = _("A table's default cannot go under the minimum. Only a policy with a condition can.")
        raise invalid("waive_minimum", message)


def check_minimum(before: Terms | None, after: Terms) -> None:
    # A policy that a raised minimum overtook can still be disabled or rescheduled.
    if after.waive_minimum or (before and before.keep == after.keep and not before.waive_minimum):
        return
    minimum = Safeguards.current().minimum_for(after.table)
    if span_of(after.keep) < minimum:
        message = _(
            "The safeguards keep this table's rows for at least %(days)d days. Write %(days)dd or more."
        )
        sentences = [message % {"days": minimum.days}]
        if not after.conditions.are_none:
            sentences.append(str(_("Or waive the minimum, which needs approval.")))
        raise invalid("keep", " ".join(sentences))


def check_export_keep(before: Terms | None, after: Terms) -> None:
    if after.table != Table.DLQ or not after.export_keep:
        return
    # As with the minimum, one that the safeguard overtook may stay as it is.
    if before and before.export_keep == after.export_keep:
        return
    days = Safeguards.current().export_keep_days
    if span_of(after.export_keep).days < days:
        message = _(
            "The safeguards keep the DLQ's exports for at least %(days)d days. Write %(days)dd or more."
        )
        raise invalid("export_keep", message % {"days": days})


def with_terms(policy: Policy, terms: Terms) -> Policy:
    """Sets the fields, and does not save."""
    for name, value in terms.as_json().items():
        setattr(policy, name, "" if value is None and name != "failure_reason" else value)
    return policy


def as_if_approved(terms: Terms, safeguards: Safeguards) -> Policy:
    """An unsaved policy, for working out what these terms would do."""
    waived_days = safeguards.minimum_for(terms.table).days if terms.waive_minimum else None
    return with_terms(Policy(waived_days=waived_days), terms)
