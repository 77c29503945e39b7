from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action, Subject

HISTORY = Subject("audit", label="the audit history")

EXPORT = Action("audit.export", _("%(actor)s exported entries of the audit history"))
VERIFY = Action("audit.verify", _("%(actor)s asked for a verification of the audit history"))
ACCEPT_CONSOLE = Action("console.accept", _("%(actor)s accepted this console as the one that may delete"))
