"""A policy's terms, how they are checked, and the terms of a request to change them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from approvals.stored import Stored
from approvals.text import is_storable
from retention.core.errors import invalid
from retention.core.serializers import ParsedText, StrictBoolean, StrictPattern, StrictSerializer, cleaned
from retention.filters.meaning import queue_as_meant
from retention.filters.spelling import tidy_name
from retention.filters.validation import MAX_NAME_LENGTH
from retention.policies.models import Policy
from retention.policies.periods import clean_keep, span_of
from retention.policies.schedules import MAX_SCHEDULE_LENGTH, check_steps, clean_schedule, clean_time_zone
from retention.safeguards.models import Safeguards
from retention.store.additions import Losses
from retention.store.errors import StoreError
from retention.store.filters import fold
from retention.store.tables import Table

_TRUE_OR_FALSE = _("Write true or false.")


@dataclass(frozen=True, kw_only=True)
class Terms(Stored):
    """The defaults are a new policy's."""

    table: str
    queue: str | None = None
    keep: str
    schedule: str | None = None
    time_zone: str = "UTC"
    enabled: bool = True
    export: bool = False

    @classmethod
    def of(cls, policy: Policy) -> Self:
        return cls.read(policy.terms())


@dataclass(frozen=True)
class PolicyRequestTerms(Stored):
    policy: int | None
    before: Terms | None  # None for a new policy
    after: Terms | None  # None for a deleted one
    dlq_policies: list[dict[str, Any]]
    store: dict[str, Any] | None = None  # the job store's identity, if one was pinned
    losses: Losses = field(default_factory=list)

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        sides = {side: stored[side] and Terms.read(stored[side]) for side in ("before", "after")}
        return super().read({**stored, **sides})

    def as_json(self) -> dict[str, Any]:
        stored = super().as_json()
        return {key: value for key, value in stored.items() if value or key not in ("store", "losses")}


def _clean_queue(value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or not is_storable(value):
        raise ValidationError(_("Name a queue, or send null for the table's default."))
    if len(value) > MAX_NAME_LENGTH:
        raise ValidationError(_("Write at most %(limit)d characters.") % {"limit": MAX_NAME_LENGTH})
    return value.rstrip(" ")


class TermsSerializer(StrictSerializer):
    table = StrictPattern(
        rf"^({'|'.join(Table.values)})\Z",
        help_text="archive, dlq or metrics. It never changes.",
        problem=_("Write archive, dlq or metrics."),
    )
    keep = ParsedText(clean_keep, help_text="Hours or days, such as 12h or 30d, or forever.")
    queue = ParsedText(
        _clean_queue,
        max_length=MAX_NAME_LENGTH,
        allow_null=True,
        help_text="Null for the table's default. It never changes.",
    )
    schedule = ParsedText(
        clean_schedule,
        max_length=MAX_SCHEDULE_LENGTH,
        allow_null=True,
        help_text="Five cron fields. With none it runs only when asked.",
    )
    time_zone = ParsedText(clean_time_zone, help_text="Of the schedule, such as Europe/Berlin.")
    enabled = StrictBoolean(
        help_text="A queue's disabled policy still shields it from the default.", problem=_TRUE_OR_FALSE
    )
    export = StrictBoolean(
        help_text="Export rows before deleting them. Only for the archive.", problem=_TRUE_OR_FALSE
    )

    def validate_table(self, table: str) -> str:
        return Table(table).value

    def validate_schedule(self, schedule: str | None) -> str | None:
        # A policy that has such a schedule already can still be disabled or changed.
        if schedule != self.context.get("schedule"):
            check_steps(schedule)
        return schedule


def with_queue_as_meant(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """For a new policy. It may ask the job store, so it comes before the console's lock."""
    queue, table = given.get("queue"), given.get("table")
    if not (isinstance(queue, str) and queue.strip() and is_storable(queue) and table in Table.values):
        return given
    try:
        return {**given, "queue": queue_as_meant(queue, Table(table))}
    except StoreError:
        message = _(
            "This name has a space round it, and the job store cannot say now whether a queue is really "
            "called so. Remove the space, or try again later."
        )
        raise invalid("queue", message) from None


def clean_terms(given: Mapping[str, Any], before: Terms | None = None) -> Terms:
    """The whole terms of a new policy, or of `before` with the given fields changed. Reports every field."""
    start = before or Terms(table="", keep="")
    serializer = TermsSerializer(data={**start.as_json(), **given}, context={"schedule": start.schedule})
    terms = Terms(**cleaned(serializer))
    if before:
        for name in ("table", "queue"):
            if fold(tidy_name(getattr(terms, name) or "")) != fold(tidy_name(getattr(before, name) or "")):
                raise invalid(name, _("This never changes. Create another policy instead."))
        terms = replace(terms, queue=before.queue)
    if terms.export and terms.table != Table.ARCHIVE:
        raise invalid(
            "export", _("Only an archive policy can ask for it. The safeguards decide for the DLQ.")
        )
    check_minimum(before, terms)
    return terms


def check_minimum(before: Terms | None, after: Terms) -> None:
    # A policy that a raised minimum overtook can still be disabled or rescheduled.
    if before and before.keep == after.keep:
        return
    minimum = Safeguards.current().minimum_for(after.table)
    if span_of(after.keep) < minimum:
        message = _(
            "The safeguards keep this table's rows for at least %(days)d days. Write %(days)dd or more."
        )
        raise invalid("keep", message % {"days": minimum.days})


def with_terms(policy: Policy, terms: Terms) -> Policy:
    """Sets the fields, and does not save."""
    for name, value in terms.as_json().items():
        setattr(policy, name, "" if value is None else value)
    policy.folded_queue = fold(policy.queue)
    return policy
