"""Starting the cleanups that are due. However many times were missed, a policy runs once."""

from django.utils import timezone
from django.utils.translation import gettext as _

from retention.audit.recording import serialized
from retention.core.actors import WORKER
from retention.policies.editing import reschedule
from retention.policies.models import Policy
from retention.runs.lifecycle import tell_operators
from retention.runs.models import UNFINISHED_STATES, RunState
from retention.runs.starting import start_cleanup


def start_due_cleanups() -> None:
    due = Policy.objects.filter(next_run_at__lte=timezone.now())
    if not due.exists():
        return
    with serialized():
        for policy in due:
            reschedule(policy)
            policy.save(update_fields=["next_run_at"])
            earlier = policy.runs.filter(state__in=UNFINISHED_STATES).first()
            if earlier is None and policy.deletes:
                start_cleanup(WORKER, policy.pk)
            elif earlier and earlier.state == RunState.PAUSED:
                body = _("It is paused, so its policy missed a scheduled cleanup. Resume it or cancel it.")
                title = _("%(run)s is overdue") % {"run": earlier}
                tell_operators(earlier, "run.overdue", title, body, once=f"run.overdue:{earlier.pk}")
