"""Asking for a purge. The worker then freezes its rows, and only then can anyone approve it."""

from dataclasses import asdict

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.canonical import digest_of
from approvals.host import Event
from approvals.models import Request
from approvals.services import open_request
from approvals.text import clean_note
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import Subject
from retention.audit.recording import refusals, serialized
from retention.core.actors import Actor
from retention.policies.audit_actions import REQUEST_ACTIONS
from retention.policies.filter_input import abridged, clean_filter
from retention.policies.models import Safeguards
from retention.policies.pin import check_pin
from retention.purges.models import Preparation
from retention.purges.preparing import prepare
from retention.runs.models import RowSet
from retention.store.connection import open_store
from retention.store.stamps import to_stamp
from retention.store.tables import Table
from retention.worker.queue import enqueue

_IDS_IN_TERMS = 100


def request_purge(
    actor: Actor, *, filter: object, reason: str, waive_minimum: bool = False, skip_export: bool = False
) -> Request:
    waivers = {"waive_minimum": waive_minimum, "skip_export": skip_export}
    with refusals(actor, REQUEST_ACTIONS[Event.OPEN], Subject("request", label="(purge)")):
        require(actor, Role.OPERATOR)
        chosen = clean_filter(filter, Table.DLQ)
        clean_note(reason, "reason")
        if unclear := [name for name, value in waivers.items() if not isinstance(value, bool)]:
            raise ValidationError({name: _("Write true or false.") for name in unclear})
        with open_store(time_limit=15) as store:
            identity, clocks = store.identity(), (store.now(), timezone.now())
        check_pin(identity)
        terms = {
            "store": asdict(identity),
            "filter": abridged(chosen, most_ids=_IDS_IN_TERMS),
            "filter_digest": digest_of(chosen.as_json()),
            **waivers,
        }
        with serialized():
            require(actor, Role.OPERATOR)
            request = open_request(actor, kind="purge", terms=terms, reason=reason, preparing=True)
            # Even a waived purge stops at the present, or freezing would chase jobs that are still failing.
            cutoff = (
                max(clocks) if waive_minimum else min(clocks) - Safeguards.current().minimum_for(Table.DLQ)
            )
            Preparation.objects.create(
                rowset=RowSet.objects.create(table=Table.DLQ, request=request, traced=True),
                filter=chosen.as_json(),
                cutoff=to_stamp(cutoff),
            )
            enqueue(prepare, request.pk)
    return request
