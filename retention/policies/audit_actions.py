from django.utils.translation import gettext_lazy as _

from approvals.host import Event
from retention.audit.actions import Action

CREATE_POLICY = Action("policy.create", _("%(actor)s created the policy %(subject)s"))
CHANGE_POLICY = Action("policy.change", _("%(actor)s changed the policy %(subject)s"))
RENEW_POLICY = Action("policy.renew", _("%(actor)s renewed the policy %(subject)s"))
DELETE_POLICY = Action("policy.delete", _("%(actor)s deleted the policy %(subject)s"))
CHANGE_SAFEGUARDS = Action("safeguards.change", _("%(actor)s changed the %(subject)s"))
CONFIRM_SAFEGUARDS = Action("safeguards.confirm", _("%(actor)s confirmed the %(subject)s as they are"))
PLACE_HOLD = Action("hold.place", _("%(actor)s placed the hold %(subject)s"))
RELEASE_HOLD = Action("hold.release", _("%(actor)s released the hold %(subject)s"))
HOLD_FELL = Action("hold.fall", _("%(actor)s found fewer rows under the hold %(subject)s"))
PIN_STORE = Action("store.pin", _("%(actor)s pinned the job store %(subject)s"))

REQUEST_ACTIONS = {
    Event.OPEN: Action("request.open", _("%(actor)s made the request %(subject)s")),
    Event.SUBMIT: Action("request.submit", _("%(actor)s froze the rows of the request %(subject)s")),
    Event.APPROVE: Action("request.approve", _("%(actor)s approved the request %(subject)s")),
    Event.GRANT: Action("request.grant", _("%(actor)s put the request %(subject)s into effect")),
    Event.REJECT: Action("request.reject", _("%(actor)s rejected the request %(subject)s")),
    Event.CANCEL: Action("request.cancel", _("%(actor)s cancelled the request %(subject)s")),
    Event.EXPIRE: Action("request.expire", _("%(actor)s marked the request %(subject)s as expired")),
    Event.FAIL: Action("request.fail", _("%(actor)s tried to prepare the request %(subject)s")),
    Event.COMMENT: Action("request.comment", _("%(actor)s commented on the request %(subject)s")),
}
