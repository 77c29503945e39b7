"""Moving erasures on, closing those that were left open, and watching the holds that kept their rows."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from approvals import services as requests
from approvals.canonical import digest_of
from approvals.models import OPEN_STATES, Request, State
from retention.audit.actions import FIND_UNHELD
from retention.audit.recording import record, serialized
from retention.clocks.services import agreed_now, earliest_now
from retention.core.actors import WORKER
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks, delete_in_steps, pages_of
from retention.erasures.certificates import issue_certificate
from retention.erasures.models import KIND, LONGEST_LIFE, TABLES, Certificate, Erasure, Match, Stage, Standing
from retention.erasures.reminders import unheld_rows
from retention.erasures.services import stop
from retention.erasures.stages import tell_operators
from retention.erasures.work import work_on_erasures
from retention.holds.coverage import Coverage
from retention.holds.models import Hold
from retention.notifications.outbox import in_installation_language
from retention.runs.models import JOURNAL_LIFE, ErasureRow
from retention.worker.chores import chore

_TOO_SLOW = gettext_noop("Its scan did not finish in time.")
_MOST_AT_ONCE = 20_000  # rows marked under the console's lock

chore(every=timedelta(seconds=2))(work_on_erasures)


@chore(every=timedelta(seconds=10))
def notice_ended_holds() -> None:
    held = Match.objects.filter(erasure=OuterRef("pk"), scan=OuterRef("scan"), standing=Standing.HELD)
    waiting = Erasure.objects.filter(Exists(held), stage=Stage.ENDED, remaining__isnull=False)
    if not waiting.exists():
        return
    holds = digest_of(list(Hold.objects.in_force().order_by("pk").values_list("pk", flat=True)))
    # A rolling hold lets go of a row as time passes.
    seen = f"{holds} {earliest_now():%Y%m%d%H}"
    for erasure in waiting.exclude(holds_seen=seen):
        unheld = list(islice(_no_longer_held(erasure), _MOST_AT_ONCE))
        with serialized():
            Erasure.objects.filter(pk=erasure.pk).update(
                holds_seen=seen if len(unheld) < _MOST_AT_ONCE else holds
            )
            # While a reminder stands, only the end of a further hold is news.
            is_news = not (erasure.holds_seen.startswith(holds) and unheld_rows(erasure).exists())
            still, parts = Match.objects.filter(standing=Standing.HELD), chunks(unheld, PARAMETERS_PER_QUERY)
            if rows := sum(still.filter(pk__in=part).update(standing=Standing.UNHELD) for part in parts):
                record(WORKER, FIND_UNHELD, erasure.subject, details={"row_count": rows})
                if is_news:
                    _remind(erasure)


def _no_longer_held(erasure: Erasure) -> Iterator[int]:
    for table in TABLES:
        coverage = Coverage.against_erasure(table)
        for page in pages_of(erasure.latest_matches().filter(table=table, standing=Standing.HELD)):
            held = coverage.held_keys([match.row for match in page])
            yield from (match.pk for match in page if match.key not in held)


@in_installation_language()
def _remind(erasure: Erasure) -> None:
    title = _("%(erasure)s: a hold that kept some of its rows has ended")
    body = _("Nothing erases them by itself. Request a new erasure with the same values.")
    tell_operators(erasure, "erasure.unheld", title, body)


@chore(every=timedelta(minutes=1))
def issue_missing_certificates() -> None:
    own = Certificate.objects.filter(erasure=OuterRef("pk"), entry_id=OuterRef("entry_id"))
    lacking = Erasure.objects.filter(~Exists(own), stage=Stage.ENDED, entry_id__isnull=False)
    if lacking.exists():
        with serialized():
            for erasure in lacking:
                issue_certificate(erasure)


@chore(every=timedelta(hours=1))
def close_old_erasures() -> None:
    """Values are not kept for ever, and an approval does not last for ever."""
    unclosed = Erasure.objects.filter(closed_at=None)
    if not unclosed.exists():
        return
    before = agreed_now() - LONGEST_LIFE
    with serialized():
        approved = Request.objects.filter(kind=KIND, state=State.APPROVED, closed_at__lt=before)
        for erasure in unclosed.filter(pk__in=approved.values("pk")).select_for_update():
            _run_out(erasure)
        for erasure in unclosed.filter(stage=Stage.FINDING, request__created_at__lt=before):
            requests.fail(erasure.pk, why=_TOO_SLOW)


@in_installation_language()
def _run_out(erasure: Erasure) -> None:
    stop(WORKER, erasure)
    erasure.write(has_run_out=True)
    if erasure.stage == Stage.ENDED:  # any other is reported as it ends
        body = _("Nobody finished it within 30 days of its approval. What remains needs a new erasure.")
        tell_operators(erasure, "erasure.closed", _("%(erasure)s was closed with work left"), body)


@chore(every=timedelta(hours=1))
def prune_erasures() -> None:
    """Which jobs named a person is worth forgetting, but an approved erasure's own rows stay on record."""
    unapproved = ErasureRow.objects.exclude(request__state__in=(*OPEN_STATES, State.APPROVED))
    delete_in_steps(unapproved)
    old = Match.objects.filter(erasure__closed_at__lt=earliest_now() - JOURNAL_LIFE)
    delete_in_steps(
        old.exclude(erasure__remaining__isnull=False, standing__in=(Standing.HELD, Standing.UNHELD))
    )
