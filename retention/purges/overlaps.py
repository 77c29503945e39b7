"""What else is happening to a pending purge's rows: other purges list them, or they have gone already."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.models import Request, State
from retention.core.times import not_within
from retention.purges.models import Preparation
from retention.runs import frozen
from retention.runs.errors import Cause
from retention.runs.models import UNFINISHED_STATES, FrozenRow, RowSet, Run
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.interface import JobStore
from retention.store.pin import pinned
from retention.store.tables import Table
from retention.worker.pulse import HasTime, one_turn

_PAGE = 2000
_STATEMENT_SECONDS = 10
# A page of rows is surveyed once a minute, so a large purge costs the job store no more than a small one.
_REST_FOR_A_PAGE = timedelta(minutes=1)


def live_purges() -> QuerySet[Request]:
    """Those that are pending, or whose run has not finished."""
    pending = Q(state=State.PENDING, expires_at__gt=timezone.now())
    return Request.objects.filter(pending | Q(run__state__in=UNFINISHED_STATES), kind="purge")


def overlaps_of(rowset: RowSet) -> list[dict[str, int]]:
    """The purges that froze some of the same jobs. Of two that freeze at once, the later sees the other."""
    others = live_purges() | Request.objects.filter(kind="purge", state=State.PREPARING)
    overlaps = []
    for pk, theirs in others.exclude(pk=rowset.request_id or 0).order_by("pk").values_list("pk", "rowset"):
        keys = FrozenRow.objects.filter(rowset_id=theirs).values("folded_key")
        if shared := rowset.rows.filter(folded_key__in=keys).count():
            overlaps.append({"request": pk, "rows": shared})
    return overlaps


def cautions(requests: Sequence[Request]) -> dict[int, list[str]]:
    """Each overlap was counted when the later of two purges was frozen. What it means now is read here."""
    shared = _shared_rows(requests)
    others = Request.objects.filter(pk__in=set(shared).union(*shared.values()))
    others = others.select_related("run").only(
        "state", "run__state", "run__cause", "run__deleted", "run__request"
    )
    by_id = {other.pk: other for other in others}
    surveyed = Preparation.objects.filter(rowset__request__in=list(shared), gone__gt=0)
    gone = dict(surveyed.values_list("rowset__request", "gone"))
    found = {}
    for request in requests:
        sentences = [_overlap_in_words(by_id[pk], rows) for pk, rows in sorted(shared[request.pk].items())]
        if request.pk in gone:
            sentences.insert(0, _gone_in_words(gone[request.pk], request.findings["row_count"]))
        found[request.pk] = [sentence for sentence in sentences if sentence]
    return found


def _shared_rows(requests: Sequence[Request]) -> dict[int, dict[int, int]]:
    shared: dict[int, dict[int, int]] = {request.pk: {} for request in requests}
    since = min(request.created_at for request in requests)
    later = Request.objects.filter(
        kind="purge", state__in=(State.PENDING, State.APPROVED), submitted_at__gte=since
    )
    for pk, found in later.values_list("pk", "findings"):
        for overlap in found.get("overlaps", ()):
            for ours, theirs in ((pk, overlap["request"]), (overlap["request"], pk)):
                if ours in shared:
                    shared[ours][theirs] = max(overlap["rows"], shared[ours].get(theirs, 0))
    return shared


def _overlap_in_words(other: Request, rows: int) -> str:
    run = getattr(other, "run", None)
    if other.state == State.PENDING:
        sentence = ngettext(
            "Pending request %(id)s also lists %(shown)s of these jobs.",
            "Pending request %(id)s also lists %(shown)s of these jobs.",
            rows,
        )
    elif run and run.cause == Cause.NOT_BEFORE:
        sentence = _(
            "Run %(run)s, for request %(id)s, waits for its start time to purge %(shown)s of these jobs."
        )
    elif run and run.state in UNFINISHED_STATES:
        sentence = _("Run %(run)s, for request %(id)s, is already purging %(shown)s of these jobs.")
    elif run and run.deleted:
        sentence = _(
            "Run %(run)s, for request %(id)s, covered %(shown)s of these jobs, so they may be gone already."
        )
    else:
        return ""
    return sentence % {"id": other.pk, "run": run and run.pk, "shown": intcomma(rows)}


def _gone_in_words(gone: int, total: int) -> str:
    if gone >= total:
        return _("All of these jobs are already gone or changed, so approving deletes nothing.")
    sentence = _("Already gone or changed, and so not deleted: %(gone)s of these %(total)s jobs.")
    return sentence % {"gone": intcomma(gone), "total": intcomma(total)}


def survey_pending_purges() -> None:
    """Done by the worker, so that reading and approving a request never wait for the job store."""
    if not (due := _due_for_survey()):
        return
    has_time = one_turn()
    # The overview reports a store that is down, and a locked row is free by a later turn.
    with suppress(StoreError), open_store(time_limit=_STATEMENT_SECONDS) as store:
        if store.identity() == pinned():
            for preparation in due:
                _survey(store, preparation, has_time)


def _due_for_survey() -> list[Preparation]:
    pending = Preparation.objects.filter(rowset__request__state=State.PENDING)
    due = []
    # In no fixed order, or one large or locked purge could use up every turn.
    for each in pending.defer("filter").select_related("rowset").order_by("?"):
        rest = _REST_FOR_A_PAGE * (1 + each.rowset.last_seq // _PAGE)
        if (
            each.surveyed_at is None
            or each.survey_seq
            or pending.filter(not_within("surveyed_at", rest), pk=each.pk).exists()
            or Run.objects.filter(
                table=Table.DLQ, finished_at__range=(each.surveyed_at, timezone.now())
            ).exists()
        ):
            due.append(each)
    return due


def _survey(store: JobStore, preparation: Preparation, has_time: HasTime) -> None:
    seq, gone = preparation.survey_seq, preparation.survey_gone
    stored = Preparation.objects.filter(pk=preparation.pk)
    while page := frozen.next_after(preparation.rowset, seq, _PAGE):
        if not has_time():
            return
        gone += len(page) - len(store.survey(Table.DLQ, [row for _seq, row in page]).unchanged)
        if not stored.filter(survey_seq=seq).update(survey_seq=page[-1][0], survey_gone=gone):
            return  # another worker has got ahead
        seq = page[-1][0]
    stored.filter(survey_seq=seq).update(gone=gone, surveyed_at=timezone.now(), survey_seq=0, survey_gone=0)
