"""What needs a person now, the most pressing first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.template.defaultfilters import filesizeformat, floatformat
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.kinds import kind_of
from retention.accounts.models import Role
from retention.accounts.roles import roles_of
from retention.alerts.services import standing_alerts
from retention.audit.verifications import latest_result
from retention.causes.news import current_news
from retention.core.actors import Actor
from retention.core.retelling import retold
from retention.dashboard.budgets import Outlook
from retention.dashboard.erasures import erasures_needing_attention
from retention.dashboard.tables import Standing
from retention.holds.ending import ending_soon
from retention.holds.models import OF_A_RESTORE, Hold
from retention.policies.models import Policy
from retention.policies.services import reasons_to_renew
from retention.requests.review import waiting_for
from retention.runs.errors import Cause
from retention.runs.models import ACTIVE_STATES, Run, RunKind, RunState
from retention.store.rows import from_stamp
from retention.web.components.times import day
from retention.worker.health import is_alive, last_heartbeat

_MOST_OF_A_KIND = 5
_QUEUES_NAMED = 3
# After this, a failure that nobody took up is history.
_NEWS_FOR = timedelta(days=30)


@dataclass(frozen=True)
class Item:
    icon: str
    tone: str
    title: str
    text: str = ""
    url: str = ""
    at: datetime | None = None


def needing_attention(actor: Actor, standings: list[Standing], sizes: Iterable[Outlook]) -> list[Item]:
    return [
        *_alerts(),
        *_audit(actor),
        *_requests(actor),
        *_worker(),
        *_store(standings),
        *_policies(),
        *_erasures(),
        *_runs(),
        *_causes(),
        *_holds(),
        *_budgets(sizes),
        *_behind(standings),
        *_unbounded(standings),
    ]


def _alerts() -> Iterator[Item]:
    for alert, kind, wording in standing_alerts():
        yield Item("warning", "failure" if kind.stops_work else "warning", *wording, alert.since)


def _audit(actor: Actor) -> Iterator[Item]:
    roles = roles_of(actor.user)
    if roles & {Role.AUDITOR, Role.ADMIN} and (last := latest_result()) and last.is_broken:
        title = _("The audit history is not intact")
        text = "" if Role.AUDITOR in roles else _("An auditor can see what the verification found.")
        yield Item("audit", "failure", title, text, reverse("audit:proof"), last.updated_at)


def _requests(actor: Actor) -> Iterator[Item]:
    waiting = waiting_for(actor)
    for request in waiting[:_MOST_OF_A_KIND]:
        title, url = kind_of(request).title(request), request.get_absolute_url()
        yield Item("inbox", "info", title, _("Waits for your decision."), url, request.submitted_at)
    if more := len(waiting[_MOST_OF_A_KIND:]):
        title = ngettext("%(count)d more request waits for you", "%(count)d more requests wait for you", more)
        yield Item("inbox", "info", title % {"count": more}, url=reverse("requests:inbox"))


def _worker() -> Iterator[Item]:
    if not is_alive():
        text = _("Nothing is cleaned, purged or counted without one. Run serve or qcluster on the host.")
        yield Item("warning", "failure", _("No worker is running"), text, at=last_heartbeat())


def _store(standings: list[Standing]) -> Iterator[Item]:
    if not settings.RETENTION_STORE_URL:
        problems = [_("RETENTION_STORE_URL is not set.")]
    else:
        problems = list(dict.fromkeys(retold(each.problem) for each in standings if each.problem))
    for problem in problems:
        yield Item(
            "database", "failure", _("The job store cannot be read"), problem, reverse("dashboard:store")
        )


def _policies() -> Iterator[Item]:
    stopped = ((policy, reasons_to_renew(policy)) for policy in Policy.objects.select_related("approval"))
    for policy, reasons in islice((pair for pair in stopped if pair[1]), _MOST_OF_A_KIND):
        title = _("The policy for %(scope)s must be renewed") % {"scope": policy}
        yield Item("policy", "failure", title, f"{'. '.join(reasons)}.", policy.get_absolute_url())


def _erasures() -> Iterator[Item]:
    wordings = {
        "incomplete": (
            "failure",
            _("%(erasure)s has work left"),
            _("The person's data may remain. Mend the cause, then resume it."),
        ),
        "overdue": (
            "warning",
            _("%(erasure)s has been under way for over a day"),
            _("Its page says what it is waiting for."),
        ),
        "unheld": (
            "warning",
            _("%(erasure)s: a hold that kept some of its rows has ended"),
            _("Nothing erases them by itself. Request a new erasure with the same values."),
        ),
    }
    if_closed = _(
        "The person's data may remain. Request a new erasure with the same reference, or dismiss this."
    )
    has_more = False
    for why, erasures in erasures_needing_attention().items():
        tone, title, advice = wordings[why]
        shown = list(erasures[: _MOST_OF_A_KIND + 1])
        has_more |= len(shown) > _MOST_OF_A_KIND
        for erasure in shown[:_MOST_OF_A_KIND]:
            step = if_closed if why == "incomplete" and erasure.closed_at else advice
            text = f"{erasure.terms.reference} · {retold(erasure.problem)} {step}"
            at = erasure.finished_at if why == "incomplete" else None
            yield Item("trash", tone, title % {"erasure": erasure}, text, erasure.get_absolute_url(), at)
    if has_more:
        yield Item("trash", "warning", _("More erasures need attention"), url=reverse("erasures:list"))


def _runs() -> Iterator[Item]:
    made_good = Run.objects.filter(
        policy=OuterRef("policy"), pk__gt=OuterRef("pk"), state=RunState.SUCCEEDED, max_rows=None
    )
    ended_badly = Q(
        state__in=[RunState.FAILED, RunState.INCOMPLETE], finished_at__gt=timezone.now() - _NEWS_FOR
    ) & ~Q(kind=RunKind.ERASURE)  # its erasure speaks for it, until that is resumed or closed
    runs = Run.objects.filter(ended_badly | Q(state=RunState.PAUSED), ~Exists(made_good)).order_by("-pk")
    titles: dict[str, str] = {
        RunState.FAILED: _("%(run)s failed"),
        RunState.INCOMPLETE: _("%(run)s is incomplete"),
        RunState.PAUSED: _("%(run)s is paused"),
    }
    shown = list(runs[: _MOST_OF_A_KIND + 1])
    for run in shown[:_MOST_OF_A_KIND]:
        tone, why = (
            "warning" if run.state == RunState.PAUSED else "failure",
            run.cause and Cause(run.cause).label,
        )
        yield Item(
            "run", tone, titles[run.state] % {"run": run}, str(why), run.get_absolute_url(), run.finished_at
        )
    if shown[_MOST_OF_A_KIND:]:
        yield Item("run", "failure", _("More runs have stopped"), url=reverse("runs:list"))


def _causes() -> Iterator[Item]:
    news = current_news()
    for each in news[:_MOST_OF_A_KIND]:
        cause = each.record
        title = _("A fixed cause has returned: %(name)s") if cause.returned_at else _("New cause: %(name)s")
        count = _("Jobs in the DLQ: %(rows)s.") % {"rows": floatformat(each.row_count, "0g")}
        yield Item(
            "dlq",
            "warning",
            title % {"name": cause.exception.rpartition(".")[2]},
            f"{cause.frame}. {count}" if cause.frame else count,
            cause.get_absolute_url(),
            cause.returned_at or from_stamp(cause.began_at),
        )
    if more := len(news[_MOST_OF_A_KIND:]):
        title = ngettext(
            "%(count)d more cause is new or has returned",
            "%(count)d more causes are new or have returned",
            more,
        )
        yield Item("dlq", "warning", title % {"count": more}, url=reverse("causes:list"))


def _holds() -> Iterator[Item]:
    fallen = Hold.objects.in_force().filter(~OF_A_RESTORE, fell_at__gt=timezone.now() - timedelta(days=7))
    for hold in fallen.order_by("-fell_at")[:_MOST_OF_A_KIND]:
        title = _("Hold %(id)s covers fewer rows") % {"id": hold.pk}
        text = _("They were requeued, or removed by another tool.")
        yield Item("hold", "warning", title, text, hold.get_absolute_url(), hold.fell_at)
    for hold in ending_soon().order_by("lapses_at")[:_MOST_OF_A_KIND]:
        title = _("Hold %(id)s ends soon") % {"id": hold.pk}
        text = _("To keep its rows longer, place another hold.")
        yield Item("hold", "warning", title, text, hold.get_absolute_url(), hold.lapses_at)


def _budgets(sizes: Iterable[Outlook]) -> Iterator[Item]:
    for outlook in sizes:
        if outlook.state not in ("near", "over"):
            continue
        names = {
            "table": outlook.table.label,
            "size": filesizeformat(outlook.size or 0),
            "budget": filesizeformat(outlook.budget or 0),
            "date": day(outlook.reached_at),
        }
        if outlook.is_over:
            title = _("%(table)s is over its size budget")
        elif outlook.reached_at:
            title = _("%(table)s reaches its size budget around %(date)s")
        else:
            title = _("%(table)s is close to its size budget")
        text = _(
            "It takes %(size)s of %(budget)s. A budget never deletes, so shorten a policy or allow more."
        )
        url = reverse("dashboard:budget", args=[outlook.table.value])
        yield Item("database", "failure" if outlook.is_over else "warning", title % names, text % names, url)


def _behind(standings: list[Standing]) -> Iterator[Item]:
    """Overdue rows need nobody only while a cleanup is getting on with them."""
    cleanups = list(Run.objects.filter(kind=RunKind.CLEANUP, state__in=ACTIVE_STATES).order_by("pk"))
    for standing in standings:
        if not standing.overdue_rows:
            continue
        title = _("%(table)s is behind its policy") % {"table": standing.table.label}
        rows = floatformat(standing.overdue_rows, "0g")
        active = [run for run in cleanups if run.table == standing.table]
        waiting = [run for run in active if run.state == RunState.WAITING and run.cause]
        # One that only waits its turn behind another of these is not held up.
        if len(waiting) < len(active):
            waiting = [run for run in waiting if run.cause != Cause.TABLE_BUSY]
        if waiting:
            run = waiting[0]
            text = _("Overdue rows: %(rows)s. %(run)s is waiting. %(cause)s")
            text %= {"rows": rows, "run": run, "cause": Cause(run.cause).label}
            yield Item("clock", "warning", title, text, run.get_absolute_url(), run.waiting_since)
        elif not active:
            text = _("Overdue rows: %(rows)s. Run the policy now, or wait for its schedule.")
            yield Item("clock", "warning", title, text % {"rows": rows}, reverse("policies:list"))


def _unbounded(standings: list[Standing]) -> Iterator[Item]:
    for standing in standings:
        names, queues = {"table": standing.table.label}, standing.queues_without_policy
        if not standing.policies:
            url = f"{reverse('policies:new')}?{urlencode({'table': standing.table})}"
            yield Item(
                "policy", "warning", _("%(table)s has no policy") % names, _("It grows without limit."), url
            )
        elif queues:
            title = ngettext(
                "%(table)s: %(count)d queue has no policy in effect",
                "%(table)s: %(count)d queues have no policy in effect",
                len(queues),
            )
            text = ", ".join(queues[:_QUEUES_NAMED]) + ("…" if queues[_QUEUES_NAMED:] else "")
            yield Item(
                "policy", "warning", title % {**names, "count": len(queues)}, text, reverse("policies:list")
            )
