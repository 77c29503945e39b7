"""What a run was asked to do, and where it stands, as typed values. Each is stored as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from approvals.stored import Stored
from retention.policies.conditions import Conditions
from retention.store.additions import Losses
from retention.store.filters import Filter
from retention.store.rows import Stamp


def left_to_others(excluding: Sequence[Filter]) -> dict[str, Any]:
    """As a cleanup's terms and an intent store them. Version 1 knew only of whole queues."""
    queues = [one for one in excluding if one == Filter(queues=one.queues)]
    return {
        "shielded": [name for one in queues for name in one.queues],
        "left_to_others": [one.as_json() for one in excluding if one not in queues],
    }


def _filters(shielded: list[str], others: list[dict[str, Any]]) -> tuple[Filter, ...]:
    return (*(Filter(queues=(name,)) for name in shielded), *map(Filter.from_json, others))


class Demand(NamedTuple):
    """Some of a run's rows must be exported."""

    rows: Filter
    export_keep: str | None = None  # None follows the safeguard

    def as_json(self) -> dict[str, Any]:
        return {"filter": self.rows.as_json(), "export_keep": self.export_keep}


@dataclass(frozen=True)
class CleanupTerms(Stored):
    """Of the policy's terms when the run began, those that bound it. The policy may since be gone."""

    policy: int
    queue: str | None
    keep: str
    export: bool
    shielded: list[str]  # queues that had a policy of their own
    counted_to: Stamp | None = None  # the cutoff of the count that its starter saw
    type: str | None = None
    failure_reason: int | None = None
    left_to_others: list[dict[str, Any]] = field(default_factory=list)  # filters, besides those queues
    waive_minimum: bool = False  # only if the waiver was in use
    export_keep: str | None = None
    copied_for_others: list[dict[str, Any]] = field(default_factory=list)  # what other policies demanded

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.queue, self.type, self.failure_reason)

    @property
    def excluding(self) -> tuple[Filter, ...]:
        return _filters(self.shielded, self.left_to_others)

    @property
    def left_out_of_ranges(self) -> tuple[Filter, ...]:
        """A range is never exported, so it has no row of which a copy was demanded."""
        return (*self.excluding, *(demand.rows for demand in self.demands_of_others))

    @property
    def demands_of_others(self) -> tuple[Demand, ...]:
        return tuple(
            Demand(Filter.from_json(one["filter"]), one["export_keep"]) for one in self.copied_for_others
        )


@dataclass(frozen=True)
class PurgeTerms(Stored):
    store: dict[str, Any]  # the job store's identity
    filter: dict[str, Any]  # abridged, since it may list 100,000 ids
    filter_digest: str
    waive_minimum: bool
    skip_export: bool
    not_before: str | None = None  # the earliest start, in ISO 8601

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_json().items() if value is not None}


def not_before_in(terms: dict[str, Any]) -> datetime | None:
    """Of any request's or run's terms. Only a purge has one."""
    return datetime.fromisoformat(text) if (text := terms.get("not_before")) else None


@dataclass(frozen=True)
class ApprovedRows(Stored):
    """Of a purge request's findings, those that bind its run."""

    row_count: int
    rows_digest: str
    left_out: dict[str, int]
    newest: Stamp
    rows_digest_version: int = 1
    export_keep: str | None = None  # the longest that the rows' policies promised when they were frozen
    losses: Losses = field(default_factory=list)


@dataclass(frozen=True)
class ErasureTerms(Stored):
    """Never the values that were looked for."""

    store: dict[str, Any]
    reference: str
    value_count: int
    except_count: int = 0
    # An erasure is nothing without both, and so its approver is always shown them.
    waive_minimum: bool = True
    skip_export: bool = True


@dataclass(frozen=True)
class RestoreTerms(Stored):
    filter: dict[str, Any]

    @property
    def chosen(self) -> Filter:
        return Filter.from_json(self.filter)


@dataclass(frozen=True)
class RestoreRequestTerms(RestoreTerms):
    run: int
    deleted_from: dict[str, Any]
    store: dict[str, Any]


@dataclass(frozen=True)
class RestoreCursor(Stored):
    """What a restore must remember besides `done_seq`."""

    damaged: dict[str, str] = field(default_factory=dict)  # messages, by the id of the batch whose file it is
    only: list[int] = field(default_factory=list)  # on a second pass, the batches to try again
    counted: list[int] = field(default_factory=list)  # rows ahead that recovery has counted already


@dataclass(frozen=True)
class Intent(Stored):
    """What recovery needs to know of a batch, beyond its span of frozen rows."""

    # The delete's predicate.
    cutoff: Stamp | None = None
    holds: list[int] = field(default_factory=list)
    holds_at: Stamp | None = None  # the time at which the rolling ones were read
    # Of the rows left to other policies or to the second pass, those that the run's terms do not name.
    shielded: list[str] = field(default_factory=list)
    left_to_others: list[dict[str, Any]] = field(default_factory=list)
    # A range's two ends.
    first: list[str] = field(default_factory=list)
    last: list[str] = field(default_factory=list)
    held_ids: list[str] = field(
        default_factory=list
    )  # the rows that it passes over, because a hold names them
    # Of a restore: the rows in its span that it leaves alone. Version 1 recorded only their number.
    present: list[int] = field(default_factory=list)
    already_present: int = 0
    # Added when a restore's batch is settled in doubt: the rows that were back, and those that may have been.
    back: list[int] = field(default_factory=list)
    doubtful: list[int] = field(default_factory=list)

    @property
    def excluding(self) -> tuple[Filter, ...]:
        named = (Filter(ids=tuple(self.held_ids)),) if self.held_ids else ()
        return _filters(self.shielded, self.left_to_others) + named
