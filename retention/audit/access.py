"""The auditor's role. `accounts` builds on the audit history, so it is reached through the user here."""

from typing import Any

from django.utils.translation import gettext as _

from approvals.errors import Forbidden
from retention.core.actors import Actor


def is_auditor(user: Any) -> bool:
    return bool(user and user.is_active and user.grants.filter(role="auditor", user__is_active=True).exists())


def require_auditor(actor: Actor) -> None:
    if not (actor.is_host or is_auditor(actor.user)):
        message = _("This needs a role that you do not have: %(roles)s.") % {"roles": "auditor"}
        raise Forbidden(message, "missing_role")
