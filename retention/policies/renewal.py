"""Whether what was agreed for a policy still fits the job store. If not, it stops until it is renewed."""

from django.utils.translation import gettext as _

from retention.policies.additions import Losses, beyond, in_words, known_losses
from retention.policies.models import Policy, Safeguards
from retention.policies.pin import is_for_pinned_store
from retention.store.tables import Table


def is_exported(policy: Policy) -> bool:
    return Safeguards.current().export_required if policy.table == Table.DLQ else policy.export


def is_for_another_store(policy: Policy) -> bool:
    return policy.approval is not None and not is_for_pinned_store(policy.approval)


def accepted_losses(policy: Policy) -> Losses:
    return policy.approval.terms.get("losses", []) if policy.approval else policy.accepted_losses


def reasons_to_renew(policy: Policy) -> list[str]:
    if not policy.deletes:
        return []
    losses = beyond(known_losses(policy.table), accepted_losses(policy)) if is_exported(policy) else []
    another_store = [_("It was approved for another job store")] if is_for_another_store(policy) else []
    return [*another_store, *in_words(losses)]
