"""Work on all of an erasure's rows. It goes a page at a time, and needs no hold of the console's lock."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F, Q, QuerySet

from retention.core.bulk import pages_of
from retention.erasures.models import TABLES, Erasure, Match, Stage, Standing
from retention.runs import frozen
from retention.runs.models import ErasureRow, Fate, RowSet


def list_rows(erasure: Erasure) -> Iterable[None]:
    """For the next round's runs, with a step for each page. No run has the lists until the round begins."""
    matches = erasure.latest_matches().filter(standing=Standing.ERASABLE, file="")
    for page in pages_of(matches, after=erasure.listed_to):
        with transaction.atomic():
            erasure.write(listed_to=page[-1].pk)
            for table in TABLES:
                if rows := [match.row for match in page if match.table == table]:
                    frozen.append(list_of(erasure, table), rows)
        yield


def list_of(erasure: Erasure, table: str) -> RowSet:
    if table not in erasure.lists:
        rowset = RowSet.objects.create(table=table, traced=False)
        erasure.write(lists=erasure.lists | {str(table): rowset.pk})
    return RowSet.objects.get(pk=erasure.lists[table])


def note_what_has_gone(erasure: Erasure) -> None:
    """After a second scan that could read everything. This also settles reminders of those rows."""
    reminds = Q(standing=Standing.UNHELD) | Q(
        standing=Standing.HELD, erasure__stage=Stage.ENDED, scan=F("erasure__scan")
    )
    for page in pages_of(erasure.request.erasure_rows.values_list("pk", "version", named=True)):
        copies = Match.objects.filter(version__in={row.version for row in page})
        there = set(copies.filter(erasure=erasure, scan=erasure.scan).values_list("version", flat=True))
        gone = {row.pk: row.version for row in page if row.version not in there}
        with transaction.atomic():
            ErasureRow.objects.filter(pk__in=list(gone)).update(fate=Fate.GONE)
            Match.objects.filter(reminds, version__in=set(gone.values())).update(standing=Standing.SETTLED)


def withdraw_rows(erasure: Erasure, only: QuerySet[Match] | None = None) -> None:
    """Those not known to be gone. Nothing will erase them now, so they can be restored again."""
    approved = erasure.request.erasure_rows.filter(fate=Fate.APPROVED)
    if only is not None:
        approved = approved.filter(version__in=only.values("version"))
    for page in pages_of(approved.values_list("pk", named=True)):
        approved.filter(pk__range=(page[0].pk, page[-1].pk)).update(fate=Fate.WITHDRAWN)
