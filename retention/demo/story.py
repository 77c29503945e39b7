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
from retention.core.actors import SHELL, Actor, Channel
from retention.dashboard.budgets import set_budget
from retention.dashboard.gathering import gather
from retention.demo.past import count_a_month_ago
from retention.holds.services import place_hold
from retention.policies.conditions import Conditions
from retention.policies.models import Policy
from retention.policies.protection import protect
from retention.policies.services import create_policy
from retention.purges.freezing import prepare
from retention.purges.services import request_purge
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.runs.tasks import drive
from retention.safeguards.models import Safeguards
from retention.safeguards.services import change_safeguards, values_of
from retention.store import sample
from retention.store.tables import Table

_CAST = {
    "operator": [Role.OPERATOR],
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
    set_budget(operator, Table.DLQ, budget="14 MB")
    change_safeguards(operator, values=values_of(Safeguards.current()))
    place_hold(
        operator,
        table=Table.DLQ,
        filter={"queues": [sample.REFUND_TYPE.queue], "types": [sample.REFUND_TYPE.name]},
        reason="Finance is checking failed refunds against the bank's statement.",
    )
    _choose_policies(operator, approver)
    _write_the_three_rules(operator, approver)
    for table in (Table.ARCHIVE, Table.METRICS):
        _finish(start_cleanup(operator, Policy.objects.with_conditions(table, Conditions()).get().pk))
    _purge_the_newsletter(operator, approver)
    pending = _ask_about_the_incident(operator)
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


def _write_the_three_rules(operator: Actor, approver: Actor) -> None:
    """Billing stays at least seven years, cancelled jobs a week, and health pings a day."""
    billing = {"queue": sample.REFUND_TYPE.queue, "keep": "7y"}
    cancelled = {"failure_reason": "Cancelled", "keep": "7d", "waive_minimum": True}
    pings = {"type": sample.PING_TYPE.name, "keep": "1d", "waive_minimum": True}
    for table, terms, reason, comment in (
        (Table.ARCHIVE, billing, "Tax law asks for seven years.", ""),
        (Table.DLQ, billing, "Tax law asks for seven years.", "Failed charges are records too."),
        (Table.DLQ, cancelled, "Nobody requeues a job that was cancelled.", "Billing's still stay."),
        (Table.ARCHIVE, pings, "A ping says nothing once the next has come.", "They hold no data."),
    ):
        made = create_policy(
            operator, terms={"table": table, "schedule": "45 2 * * *", **terms}, reason=reason
        )
        if isinstance(made, Request):
            _approve(approver, made, comment)
    for policy in Policy.objects.filter(keep=billing["keep"]):
        protect(operator, policy.pk)


def _purge_the_newsletter(operator: Actor, approver: Actor) -> None:
    job, failure = sample.BULK_TYPE, sample.BULK_FAILURE
    chosen = {"queues": [job.queue], "types": [job.name], "failure_reasons": [failure.reason]}
    request = _ask(operator, chosen, "These newsletters were cancelled on purpose and will never be sent.")
    _approve(approver, request, "Marketing confirms it.")
    _finish(Run.objects.get(request=request))


def _ask_about_the_incident(operator: Actor) -> Request:
    began = timezone.now().replace(minute=0, second=0, microsecond=0)
    began -= timedelta(days=sample.INCIDENT_DAYS_AGO, hours=1)
    chosen = {
        "queues": [sample.INCIDENT_TYPE.queue],
        "after": began.isoformat(),
        "before": (began + timedelta(hours=sample.INCIDENT_HOURS + 2)).isoformat(),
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
