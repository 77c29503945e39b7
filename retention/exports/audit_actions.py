from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action

VERIFY_EXPORT = Action("export.verify", _("%(actor)s verified the export %(subject)s"))
QUEUE_VERIFICATION = Action("export.verify_soon", _("%(actor)s asked to verify the export %(subject)s"))
FIND_DAMAGE = Action("export.damage", _("%(actor)s found damage in the export %(subject)s"))
BEGIN_DOWNLOAD = Action("export.download_begin", _("%(actor)s began to download the export %(subject)s"))
DOWNLOAD_EXPORT = Action("export.download", _("%(actor)s downloaded the export %(subject)s"))
REMOVE_EXPORT = Action("export.remove", _("%(actor)s removed the export %(subject)s"))
CLEAR_STRAY = Action("export.clear_stray", _("%(actor)s cleared the abandoned file %(subject)s"))
PREPARE_KEYS = Action("key.prepare", _("%(actor)s prepared the keys of %(subject)s"))
ROTATE_KEYS = Action("key.rotate", _("%(actor)s switched to the keys of %(subject)s"))
