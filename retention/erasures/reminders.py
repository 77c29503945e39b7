"""What an erasure that has ended still asks of an operator. Pages, the API and the overview all ask here."""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from approvals.models import State
from retention.erasures.models import Erasure, Match, Stage, Standing
from retention.runs.models import RunState


def _unheld(erasure: int | OuterRef, scan: int | OuterRef) -> QuerySet[Match]:
    """Only of the latest scan. A resume judges each row afresh, and reports those that it may not erase."""
    return Match.objects.filter(erasure=erasure, scan=scan, standing=Standing.UNHELD)


def unheld_rows(erasure: Erasure) -> QuerySet[Match]:
    return _unheld(erasure.pk, erasure.scan)


def with_unheld_rows() -> QuerySet[Erasure]:
    return Erasure.objects.filter(Exists(_unheld(OuterRef("pk"), OuterRef("scan"))))


def _left_work() -> QuerySet[Erasure]:
    return Erasure.objects.filter(
        request__state=State.APPROVED,
        stage=Stage.ENDED,
        state__in=(RunState.INCOMPLETE, RunState.FAILED),
        settled_at=None,
    )


def closed_with_work_left() -> QuerySet[Erasure]:
    """Those that nobody has seen to since."""
    return _left_work().exclude(closed_at=None)


def has_work_left(erasure: Erasure) -> bool:
    return closed_with_work_left().filter(pk=erasure.pk).exists()


def settle_earlier_cases(succeeded: Erasure) -> None:
    """Those with its reference. One that is still open asks for attention until it is closed too."""
    for earlier in _left_work().filter(pk__lt=succeeded.pk).select_related("request"):
        if earlier.terms.reference == succeeded.terms.reference:
            Erasure.objects.filter(pk=earlier.pk).update(settled_at=timezone.now())
