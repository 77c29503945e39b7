from typing import Any

from django.dispatch import receiver

from retention.causes.indexing import compare_soon
from retention.causes.news import look_for_news
from retention.causes.summaries import Summary, overview_refreshed
from retention.runs.models import Run
from retention.runs.tasks import run_stopped
from retention.store.tables import Table


@receiver(run_stopped)
def follow_the_run(run: Run, **kwargs: Any) -> None:
    if run.table == Table.DLQ:
        compare_soon()


@receiver(overview_refreshed)
def notice_news(summaries: list[Summary], **kwargs: Any) -> None:
    look_for_news(summaries)
