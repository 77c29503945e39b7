from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action

ISSUE_RECEIPT = Action("receipt.issue", _("%(actor)s issued the receipt of the run %(subject)s"))
REVEAL_JOB = Action("job.reveal", _("%(actor)s revealed the payload of the job %(subject)s"))
