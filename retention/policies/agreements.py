"""What an approved request says of a policy. The runner takes a policy's authority from this alone."""

from abc import abstractmethod
from dataclasses import dataclass, field

from approvals.kinds import Kind, kind_of
from approvals.models import Request
from retention.policies.models import Policy
from retention.policies.terms import Terms
from retention.store.additions import Losses


@dataclass(frozen=True)
class Agreement:
    terms: Terms
    minimum_days: int | None = None  # the table's, as the approver saw it. A waiver is nothing without it
    losses: Losses = field(default_factory=list)  # what the approver was told that its exports would lack

    def is_about(self, policy: Policy) -> bool:
        terms = self.terms
        return (terms.table, terms.conditions.folded()) == (policy.table, policy.conditions.folded())


class AuthorisingKind(Kind):
    """A kind of request that can be a policy's `approval`. Its terms name the job store, as `store`."""

    @abstractmethod
    def agreed_terms(self, request: Request, policy: Policy) -> Agreement | None:
        """For the policy of this table and these conditions. Uses only the request's own fields."""


def agreement_on(policy: Policy, request: Request | None) -> Agreement | None:
    if request is None or not isinstance(kind := kind_of(request), AuthorisingKind):
        return None
    agreement = kind.agreed_terms(request, policy)
    return agreement if agreement and agreement.is_about(policy) else None
