"""The causes as people see them: each summary with its mark, and its notes counted."""

from dataclasses import dataclass

from django.db.models import Count

from retention.causes.models import Note, RootCause
from retention.causes.reads import Lag, lag
from retention.causes.summaries import Summary, Trend, overview
from retention.store.connection import open_store
from retention.store.filters import Filter


@dataclass(frozen=True)
class Listed:
    record: RootCause
    summary: Summary | None  # None once it has no rows
    note_count: int = 0

    @property
    def row_count(self) -> int:
        return self.summary.row_count if self.summary else 0

    @property
    def trend(self) -> str:
        return self.summary.trend if self.summary else Trend.STOPPED.value

    @property
    def is_news(self) -> bool:
        return self.trend == Trend.NEW or self.record.returned_at is not None


def list_causes(chosen: Filter) -> list[Listed]:
    """The largest first."""
    marked = {cause.pk: cause for cause in RootCause.objects.exclude(mark="").select_related("marked_by")}
    notes = dict(Note.objects.exclude(text="").values_list("cause").annotate(Count("pk")))
    return [
        Listed(
            marked.get(each.id) or RootCause(each.id, each.exception, each.frame), each, notes.get(each.id, 0)
        )
        for each in overview(chosen).causes
    ]


def one_cause(cause_id: str) -> Listed:
    record = RootCause.objects.select_related("marked_by").get(pk=cause_id)
    summary = next(iter(overview(Filter(causes=(record.pk,))).causes), None)
    return Listed(record, summary, record.notes.exclude(text="").count())


def lag_now(seconds: float) -> Lag:
    """Ask before listing, or rows that are indexed in between are in neither answer."""
    with open_store(time_limit=seconds) as store:
        return lag(store)
