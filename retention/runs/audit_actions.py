from django.utils.translation import gettext_lazy as _

from retention.audit.actions import Action
from retention.runs.models import RunState

QUEUE_RUN = Action("run.queue", _("%(actor)s started the run %(subject)s"))
PAUSE_RUN = Action("run.pause", _("%(actor)s paused the run %(subject)s"))
RESUME_RUN = Action("run.resume", _("%(actor)s resumed the run %(subject)s"))
CANCEL_RUN = Action("run.cancel", _("%(actor)s cancelled the run %(subject)s"))
IGNORE_WINDOW = Action("run.window", _("%(actor)s chose whether the run %(subject)s keeps to the window"))
SETTLE_RUN = Action("run.settle", _("%(actor)s settled an interrupted batch of the run %(subject)s"))
CHANGE_PACING = Action("pacing.change", _("%(actor)s changed the %(subject)s"))

END_ACTIONS = {
    RunState.SUCCEEDED: Action("run.finish", _("%(actor)s finished the run %(subject)s")),
    RunState.INCOMPLETE: Action("run.incomplete", _("%(actor)s tried to finish the run %(subject)s")),
    RunState.FAILED: Action("run.fail", _("%(actor)s tried to carry out the run %(subject)s")),
    RunState.CANCELLED: Action("run.stop", _("%(actor)s stopped the run %(subject)s for good")),
}
