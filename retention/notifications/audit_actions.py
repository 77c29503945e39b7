from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action

SEND_TEST = Action("notification.test", _("%(actor)s sent a test notification"))
RETRY = Action("notification.retry", _("%(actor)s sent undelivered notifications again"))
