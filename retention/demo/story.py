"""A team's first day with the console, played through the same services as the pages use."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from approvals import decisions
from approvals.models import Request
from approvals.services import approve
from retention.accounts.models import Role
from retention.accounts.people import create_account
from retention.accounts.service_accounts import create_service_account
from retention.causes.indexing import index_causes
from retention.causes.models import Mark, RootCause
from retention.causes.services import mark_causes
from retention.core.actors import SHELL, Actor, Channel
from retention.dashboard.budgets import set_budget
from retention.dashboard.gathering import gather
from retention.demo.past import count_a_month_ago
from retention.erasures.matching import Wanted
from retention.erasures.models import WORKING_STAGES, Erasure
from retention.erasures.services import request_erasure
from retention.erasures.work import work_on_erasures
from retention.holds.services import place_hold
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.protection import protect
from retention.policies.services import create_policy
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.runs.models import UNFINISHED_STATES, Run
from retention.runs.services import start_cleanup
from retention.runs.tasks import drive
from retention.safeguards.models import Safeguards
from retention.safeguards.services import change_safeguards, values_of
from retention.store.sample import customers, faults, jobs, year
from retention.store.tables import Table
from retention.worker.pulse import unhurried

_CAST = {
    "operator": [Role.OPERATOR, Role.PAYLOAD_READER],
    "approver": [Role.APPROVER, Role.PAYLOAD_READER],
    "auditor": [Role.AUDITOR],
    "admin": [Role.ADMIN],
}


@dataclass(frozen=True)
class Opening:
    passwords: dict[str, str]
    pending: Request


def play() -> Opening:
    passwords = {name: secrets.token_urlsafe(12) for name in _CAST}
    people = {
        name: Actor(Channel.SHELL, create_account(SHELL, name=name, roles=roles, password=passwords[name]))
        for name, roles in _CAST.items()
    }
    operator, approver = people["operator"], people["approver"]
    create_service_account(SHELL, name="pipeline", owners=["operator"])
    _count_tables()  # before anything goes, so that the growth charts are whole
    count_a_month_ago()
    set_budget(operator, Table.DLQ, budget="35 MB")
    change_safeguards(operator, values=values_of(Safeguards.current()))
    place_hold(
        operator,
        table=Table.DLQ,
        filter={"queues": [jobs.REFUND_TYPE.queue], "types": [jobs.REFUND_TYPE.name]},
        reason="Finance is checking failed refunds against the bank's statement.",
    )
    _choose_policies(operator, approver)
    _write_two_rules(operator, approver)
    for table in (Table.ARCHIVE, Table.METRICS):
        _finish(start_cleanup(operator, Policy.objects.with_conditions(table, Conditions()).get().pk))
    _purge_the_newsletter(operator, approver)
    _erase_a_customer(operator, approver)
    _look_at_the_causes(operator)
    pending = _ask_about_the_incident(operator)
    _keep_pings_a_day(operator, approver)
    _count_tables()
    return Opening(passwords, pending)


def _choose_policies(operator: Actor, approver: Actor) -> None:
    for terms in (
        {"table": Table.ARCHIVE, "keep": "90d", "schedule": "0 2 * * *"},
        {"table": Table.ARCHIVE, "queue": "mail", "keep": "30d", "schedule": "15 2 * * *"},
        {"table": Table.METRICS, "keep": "90d", "schedule": "0 3 * * *"},
        {"table": Table.DLQ, "keep": "300d", "schedule": "30 2 * * 0"},
    ):
        made = create_policy(operator, terms=terms, reason="The retention that the team agreed on.")
        if isinstance(made, Request):
            _approve(approver, made, "Nobody has requeued a job as old as that.")


def _write_two_rules(operator: Actor, approver: Actor) -> None:
    """Billing stays at least seven years, and cancelled jobs a week."""
    billing = {"queue": jobs.REFUND_TYPE.queue, "keep": "7y"}
    cancelled = {"failure_reason": "Cancelled", "keep": "7d", "waive_minimum": True}
    for table, terms, reason, comment in (
        (Table.ARCHIVE, billing, "Tax law asks for seven years.", ""),
        (Table.DLQ, billing, "Tax law asks for seven years.", "Failed charges are records too."),
        (Table.DLQ, cancelled, "Nobody requeues a job that was cancelled.", "Billing's still stay."),
    ):
        _add_rule(operator, approver, {"table": table, **terms}, reason, comment)
    for policy in Policy.objects.filter(keep=billing["keep"]):
        protect(operator, policy.pk)


def _keep_pings_a_day(operator: Actor, approver: Actor) -> None:
    pings = {"table": Table.ARCHIVE, "type": jobs.PING_TYPE.name, "keep": "1d", "waive_minimum": True}
    _add_rule(operator, approver, pings, "A ping says nothing once the next has come.", "They hold no data.")


def _add_rule(operator: Actor, approver: Actor, terms: dict[str, Any], reason: str, comment: str) -> None:
    made = create_policy(operator, terms={"schedule": "45 2 * * *", **terms}, reason=reason)
    if isinstance(made, Request):
        _approve(approver, made, comment)


def _purge_the_newsletter(operator: Actor, approver: Actor) -> None:
    [fault] = faults.CALLED_OFF
    chosen = {"queues": [fault.kind.queue], "types": [fault.kind.name], "failure_reasons": [fault.reason]}
    request = _ask(operator, chosen, "These newsletters were cancelled on purpose and will never be sent.")
    _approve(approver, request, "Marketing confirms it.")
    _finish(Run.objects.get(request=request))


def _erase_a_customer(operator: Actor, approver: Actor) -> None:
    """Some of her rows are in the newsletter's export, and some under the holds on billing."""
    customer = customers.REGULARS[2]
    request = request_erasure(
        operator,
        match=[Wanted(customer.email), Wanted(str(customer.number), "customerId")],
        reference="PRIV-204",
        reason="The customer closed her account, and asked for her data to be erased.",
    )
    _work_on(request)
    _approve(approver, Request.objects.get(pk=request.pk), "The values are those in her letter.")
    _work_on(request)


def _work_on(request: Request) -> None:
    """One that has to wait is left to the worker."""
    due = Erasure.objects.filter(pk=request.pk, stage__in=WORKING_STAGES, problem="")
    while erasure := due.first():
        runs = erasure.latest_runs()
        for run in runs:
            _finish(run)
        if runs.all().filter(state__in=UNFINISHED_STATES).exists():
            return
        work_on_erasures(unhurried)


def _look_at_the_causes(operator: Actor) -> None:
    index_causes(unhurried)
    known = RootCause.objects.get(exception__endswith="SmtpCommandException")
    note = "Customers mistype their addresses. The shop asks them again at their next sign-in."
    mark_causes(operator, [known.pk], mark=Mark.KNOWN, note=note)


def _ask_about_the_incident(operator: Actor) -> Request:
    began = timezone.now().replace(minute=0, second=0, microsecond=0)
    began -= timedelta(days=year.INCIDENT_DAYS_AGO, hours=1)
    chosen = {
        "queues": [jobs.INCIDENT_TYPE.queue],
        "after": began.isoformat(),
        "before": (began + timedelta(hours=year.INCIDENT_HOURS + 2)).isoformat(),
    }
    reason = "The partner's endpoint was down for six hours. They have since fetched these events themselves."
    return _ask(operator, chosen, reason)


def _ask(operator: Actor, chosen: dict[str, Any], reason: str) -> Request:
    request = request_purge(operator, filter=chosen, reason=reason)
    prepare(request.pk)
    return Request.objects.get(pk=request.pk)


def _approve(approver: Actor, request: Request, comment: str) -> None:
    approve(approver, request.pk, digest=decisions.digest(request) or "", comment=comment)


def _finish(run: Run) -> None:
    for _progress in drive(run.pk):
        pass


def _count_tables() -> None:
    for table in Table:
        gather(table)
