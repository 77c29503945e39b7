from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action

OPEN_ROUTE = Action("route.open", _("%(actor)s opened %(subject)s"))
