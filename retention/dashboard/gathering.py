"""Keeping the overview's figures fresh, while spending little of the job store's time on them."""

import hashlib
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.conf import settings
from django.db.models import Max, Sum
from django.utils import timezone

from approvals.errors import Refusal
from retention.audit.recording import serialized
from retention.clocks.services import compare, safe_now
from retention.core.errors import ExpectedFailure
from retention.dashboard.census import Census, midnights, take_census
from retention.dashboard.growth import measure_growth
from retention.dashboard.models import DayFigure, PolicyFigure, TableFigure
from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.runs.models import Batch, BatchState, Run, RunKind
from retention.safeguards.models import Safeguards
from retention.store.connection import open_store
from retention.store.pin import check_pin, pinned
from retention.store.rows import to_stamp
from retention.store.tables import Table

_USUAL_AGE = timedelta(minutes=15)
_RETRY_AFTER = timedelta(seconds=30)
# Counting takes at most a hundredth of the time, or a tenth while the rules keep changing.
_REST, _REST_AFTER_A_CHANGE = 100, 10
_STATEMENT_SECONDS = 300


def gather_due() -> None:
    figures = TableFigure.objects.in_bulk()
    for table in Table:
        if table not in figures or _is_due(figures[table]):
            gather(table)


def gather(table: Table) -> None:
    earlier = TableFigure.objects.filter(table=table).values_list("gathered_at", flat=True).first()
    basis, started = _basis(table), time.monotonic()
    census, problem = None, ""
    try:
        with open_store(time_limit=_STATEMENT_SECONDS) as store:
            check_pin(store.identity())
            if earlier and safe_now(store) < earlier and not compare(store):
                return  # counting as of a time long past would wipe out the days since
            census = take_census(store, table, since=earlier)
    except (ExpectedFailure, Refusal) as error:
        problem = str(error)
    seconds = time.monotonic() - started
    deleted = _deleted_by_day(table, census.now) if census else []
    with serialized():
        figure = TableFigure.objects.filter(table=table).first() or TableFigure(table=table)
        if figure.gathered_at != earlier:
            return  # another worker counted meanwhile, and new rows must be added only once
        figure.tried_at, figure.seconds, figure.basis, figure.problem = (
            timezone.now(),
            seconds,
            basis,
            problem,
        )
        if census:
            _save_days(table, census, earlier, deleted)
            _save_policies(table, census)
            _describe(figure, census)
            measure_growth(figure)
        figure.save()


def _is_due(figure: TableFigure) -> bool:
    age, took = timezone.now() - figure.tried_at, timedelta(seconds=figure.seconds)
    if age < timedelta(0) or age >= max(_USUAL_AGE, took * _REST):
        return True
    if age < took * _REST_AFTER_A_CHANGE:
        return False
    return (bool(figure.problem) and age >= _RETRY_AFTER) or figure.basis != _basis(Table(figure.table))


def _basis(table: Table) -> str:
    """Changes with anything in the console that would change the figures."""
    parts = (
        list(
            Policy.objects.filter(table=table).values_list(
                "pk", "keep", "enabled", "schedule", "time_zone", "waived_days"
            )
        ),
        list(Hold.objects.in_force().filter(table=table).order_by("pk").values_list("pk", flat=True)),
        Safeguards.current().minimum_for(table),
        Run.objects.filter(table=table).aggregate(Max("finished_at")),
        bool(settings.RETENTION_STORE_URL),
        pinned(),
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _describe(figure: TableFigure, census: Census) -> None:
    figure.gathered_at, figure.rows, figure.bytes = census.now, census.rows, census.bytes
    figure.oldest, figure.queues, figure.older_than = census.oldest, census.queues, census.older_than()
    counts = census.bars()
    figure.ages = {
        "edges": [to_stamp(edge) for edge in census.edges],
        "counts": counts,
        # They come from separate statements, between which a run may have deleted rows.
        "expired": [min(pair) for pair in zip(census.expired, counts, strict=True)],
        "cutoff": census.cutoff and to_stamp(census.cutoff),
    }


def _save_policies(table: Table, census: Census) -> None:
    PolicyFigure.objects.filter(policy__table=table).delete()
    still_there = set(Policy.objects.filter(table=table).values_list("pk", flat=True))
    PolicyFigure.objects.bulk_create(
        PolicyFigure(policy_id=pk, expired_rows=expired, overdue_rows=overdue, gathered_at=census.now)
        for pk, (expired, overdue) in census.behind.items()
        if pk in still_there
    )


def _deleted_by_day(table: Table, now: datetime) -> list[int]:
    done = Batch.objects.filter(run__table=table, state=BatchState.DONE).exclude(run__kind=RunKind.RESTORE)
    return [
        done.filter(opened_at__gte=start, opened_at__lt=start + timedelta(days=1)).aggregate(
            rows=Sum("size", default=0)
        )["rows"]
        for start in midnights(now)
    ]


def _save_days(table: Table, census: Census, since: datetime | None, deleted: list[int]) -> None:
    starts, since = midnights(census.now), (since or census.now).astimezone(UTC)
    days = DayFigure.objects.filter(table=table)
    known = {figure.day: figure for figure in days}
    days.delete()
    fresh = []
    for (start, end), gone in zip(pairwise([*starts, census.now]), deleted, strict=True):
        figure = known.get(start.date()) or DayFigure(table=table, day=start.date())
        still_there = census.before[end] - census.before[start]
        arrived = census.before[end] - census.before[max(start, since)] if since < end else 0
        # A day's rows may be deleted before it is over, so what is still there is only a floor.
        figure.added, figure.deleted = max(figure.added + arrived, still_there), gone
        figure.pk = None
        fresh.append(figure)
    DayFigure.objects.bulk_create(fresh)
