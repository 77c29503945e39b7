"""How an action reads when it was refused or failed. Its own sentence would say that it had happened."""

from django.utils.translation import gettext_lazy as _

ANY_ATTEMPT = _("%(actor)s attempted %(action)s on %(subject)s")

# Those that people meet most often.
ATTEMPTS = {
    "account.grant": _("%(actor)s tried to grant roles to %(subject)s"),
    "account.sign_in": _("%(actor)s tried to sign in as %(subject)s"),
    "audit.export": _("%(actor)s tried to export the audit history"),
    "audit.verify": _("%(actor)s tried to start a verification of the audit history"),
    "export.download": _("%(actor)s tried to download the export %(subject)s"),
    "export.verify": _("%(actor)s tried to verify the export %(subject)s"),
    "hold.place": _("%(actor)s tried to place a hold"),
    "hold.release": _("%(actor)s tried to release the hold %(subject)s"),
    "policy.change": _("%(actor)s tried to change the policy %(subject)s"),
    "policy.create": _("%(actor)s tried to create a policy"),
    "policy.delete": _("%(actor)s tried to delete the policy %(subject)s"),
    "request.approve": _("%(actor)s tried to approve the request %(subject)s"),
    "request.cancel": _("%(actor)s tried to cancel the request %(subject)s"),
    "request.fail": _("%(actor)s tried to prepare the request %(subject)s"),
    "request.open": _("%(actor)s tried to make a request"),
    "request.reject": _("%(actor)s tried to reject the request %(subject)s"),
    "route.open": _("%(actor)s tried to open %(subject)s"),
    "run.cancel": _("%(actor)s tried to cancel the run %(subject)s"),
    "run.fail": _("%(actor)s tried to carry out the run %(subject)s"),
    "run.incomplete": _("%(actor)s tried to finish the run %(subject)s"),
    "run.pause": _("%(actor)s tried to pause the run %(subject)s"),
    "run.queue": _("%(actor)s tried to start a run"),
    "run.resume": _("%(actor)s tried to resume the run %(subject)s"),
    "safeguards.change": _("%(actor)s tried to change the safeguards"),
}
