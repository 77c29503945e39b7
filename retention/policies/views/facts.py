"""What the pages that count a policy's rows rest on."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from retention.holds.models import Hold
from retention.policies.models import Policy
from retention.policies.protection import protection_of
from retention.policies.rules import Rules
from retention.policies.services import is_exported, reasons_to_renew
from retention.policies.terms import Terms
from retention.policies.wording import terms_in_words
from retention.safeguards.models import Safeguards
from retention.store.tables import Table


def policy_facts(request: HttpRequest, pk: int | None = None) -> dict[str, Any]:
    """A new policy may be for any table."""
    if pk is None:
        return _table_facts(list(Table), besides=0)
    policy = Policy.objects.get(pk=pk)
    own = {
        _("Export"): is_exported(policy),
        _("Needs renewal"): reasons_to_renew(policy),
        _("Waiver lapsed"): policy.waiver_lapsed,
    }
    return terms_in_words(Terms.of(policy)) | own | _table_facts([Table(policy.table)], besides=pk)


def protection_facts(request: HttpRequest, pk: int) -> dict[str, Any]:
    """The page of a deleted policy has none."""
    policy = Policy.objects.filter(pk=pk).first()
    if not (policy and (found := protection_of(Rules.of(policy.table), policy))):
        return {}
    return {
        _("Keep"): policy.keep,
        _("Holds"): found.hold,
        _("Policies"): [rule.policy for rule in found.shorter],
    }


def _table_facts(tables: Iterable[Table], *, besides: int) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    safeguards = Safeguards.current()
    for table in tables:
        for other in Policy.objects.filter(table=table).exclude(pk=besides):
            words = terms_in_words(Terms.of(other)) | {_("Waiver lapsed"): other.waiver_lapsed}
            facts |= {f"{other}: {label}": value for label, value in words.items()}
        holds = Hold.objects.in_force().filter(table=table).order_by("pk")
        limits = {
            _("Holds"): [str(hold) for hold in holds.only("pk")],
            _("Minimum age, in days"): safeguards.minimum_for(table).days,
        }
        facts |= {f"{table.label}: {label}": value for label, value in limits.items()}
    return facts
