"""The vocabulary of the audit history: every action that an entry can record."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext_lazy as _

from approvals.host import Event

ACTIONS: dict[str, "Action"] = {}


@dataclass(frozen=True)
class Action:
    code: str  # stored for ever: "policy.create"
    sentence: Any  # translatable, with %(actor)s and %(subject)s

    def __post_init__(self) -> None:
        ACTIONS[self.code] = self


@dataclass(frozen=True)
class Subject:
    # policy, request, run, hold, safeguards, pacing, account, token, export, job, store, key, audit, route
    kind: str
    id: int | str | None = None
    label: str = ""  # frozen with the entry, so it still reads well once the subject is gone
    thread: str = ""

    @property
    def reference(self) -> str:
        return self.kind if self.id is None else f"{self.kind}:{self.id}"


CREATE = Action("account.create", _("%(actor)s created the account %(subject)s"))
DEACTIVATE = Action("account.deactivate", _("%(actor)s deactivated %(subject)s"))
REACTIVATE = Action("account.reactivate", _("%(actor)s reactivated %(subject)s"))
GRANT = Action("account.grant", _("%(actor)s granted roles to %(subject)s"))
REVOKE = Action("account.revoke", _("%(actor)s revoked roles from %(subject)s"))
ADD_OWNER = Action("account.add_owner", _("%(actor)s added owners to %(subject)s"))

SIGN_IN = Action("account.sign_in", _("%(actor)s signed in as %(subject)s"))
SIGN_OUT = Action("account.sign_out", _("%(actor)s signed out of %(subject)s"))

CHANGE_PASSWORD = Action("account.change_password", _("%(actor)s changed the password of %(subject)s"))
ASK_RESET = Action("account.ask_reset", _("%(actor)s asked for a password reset link for %(subject)s"))
RESET_SIGN_IN = Action("account.reset_sign_in", _("%(actor)s reset how %(subject)s signs in"))
ASK_EMAIL = Action("account.ask_email", _("%(actor)s asked to confirm an email address for %(subject)s"))
CHANGE_EMAIL = Action("account.change_email", _("%(actor)s set the email address of %(subject)s"))
ADD_TOTP = Action("account.add_totp", _("%(actor)s added an authenticator app to %(subject)s"))
REMOVE_TOTP = Action("account.remove_totp", _("%(actor)s removed the authenticator app from %(subject)s"))
RENEW_CODES = Action("account.renew_codes", _("%(actor)s made new recovery codes for %(subject)s"))
CONNECT_SSO = Action("account.connect_sso", _("%(actor)s connected single sign-on to %(subject)s"))

INVITE = Action("invitation.create", _("%(actor)s invited %(subject)s"))
RESEND = Action("invitation.resend", _("%(actor)s made a new invitation link for %(subject)s"))
WITHDRAW = Action("invitation.withdraw", _("%(actor)s withdrew the invitation for %(subject)s"))
ACCEPT = Action("invitation.accept", _("%(actor)s accepted the invitation for %(subject)s"))

ISSUE_TOKEN = Action("token.issue", _("%(actor)s made the API token %(subject)s"))
REVOKE_TOKEN = Action("token.revoke", _("%(actor)s revoked the API token %(subject)s"))


VERIFY_EXPORT = Action("export.verify", _("%(actor)s verified the export %(subject)s"))
QUEUE_VERIFICATION = Action("export.verify_soon", _("%(actor)s asked to verify the export %(subject)s"))
FIND_DAMAGE = Action("export.damage", _("%(actor)s found damage in the export %(subject)s"))
BEGIN_DOWNLOAD = Action("export.download_begin", _("%(actor)s began to download the export %(subject)s"))
DOWNLOAD_EXPORT = Action("export.download", _("%(actor)s downloaded the export %(subject)s"))
REMOVE_EXPORT = Action("export.remove", _("%(actor)s removed the export %(subject)s"))
CLEAR_STRAY = Action("export.clear_stray", _("%(actor)s cleared the abandoned file %(subject)s"))
REPLACE_FILE = Action("export.replace", _("%(actor)s replaced a file of the export %(subject)s"))
REVERT_FILE = Action("export.revert", _("%(actor)s went back to an earlier file of the export %(subject)s"))
PREPARE_KEYS = Action("key.prepare", _("%(actor)s prepared the keys of %(subject)s"))
ROTATE_KEYS = Action("key.rotate", _("%(actor)s switched to the keys of %(subject)s"))

SEND_TEST = Action("notification.test", _("%(actor)s sent a test notification"))
RETRY = Action("notification.retry", _("%(actor)s sent undelivered notifications again"))

CREATE_POLICY = Action("policy.create", _("%(actor)s created the policy %(subject)s"))
CHANGE_POLICY = Action("policy.change", _("%(actor)s changed the policy %(subject)s"))
RENEW_POLICY = Action("policy.renew", _("%(actor)s renewed the policy %(subject)s"))
LAPSE_WAIVER = Action("policy.lapse", _("%(actor)s ended the waiver of the policy %(subject)s"))
DELETE_POLICY = Action("policy.delete", _("%(actor)s deleted the policy %(subject)s"))
# Only ever refused: a set that is applied has an entry for each policy that it changes.
PUT_POLICY_SET = Action("policy.put_set", _("%(actor)s applied a policy set"))
CHANGE_SAFEGUARDS = Action("safeguards.change", _("%(actor)s changed the %(subject)s"))
CONFIRM_SAFEGUARDS = Action("safeguards.confirm", _("%(actor)s confirmed the %(subject)s as they are"))
PLACE_HOLD = Action("hold.place", _("%(actor)s placed the hold %(subject)s"))
RELEASE_HOLD = Action("hold.release", _("%(actor)s released the hold %(subject)s"))
HOLD_LAPSED = Action("hold.lapse", _("%(actor)s found that the hold %(subject)s had reached its end"))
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
    Event.DROP_VOTE: Action(
        "request.drop_vote", _("%(actor)s dropped an approval of the request %(subject)s")
    ),
    Event.COMMENT: Action("request.comment", _("%(actor)s commented on the request %(subject)s")),
}

ISSUE_RECEIPT = Action("receipt.issue", _("%(actor)s issued the receipt of the run %(subject)s"))
REVEAL_JOB = Action("job.reveal", _("%(actor)s revealed the payload of the job %(subject)s"))
REVEAL_CAUSE = Action("cause.reveal", _("%(actor)s revealed messages of the cause %(subject)s"))
MARK_CAUSE = Action("cause.mark", _("%(actor)s changed the mark of the cause %(subject)s"))
NOTE_CAUSE = Action("cause.note", _("%(actor)s left a note on the cause %(subject)s"))
REMOVE_NOTE = Action("cause.remove_note", _("%(actor)s removed a note from the cause %(subject)s"))

QUEUE_RUN = Action("run.queue", _("%(actor)s started the run %(subject)s"))
PAUSE_RUN = Action("run.pause", _("%(actor)s paused the run %(subject)s"))
RESUME_RUN = Action("run.resume", _("%(actor)s resumed the run %(subject)s"))
CANCEL_RUN = Action("run.cancel", _("%(actor)s cancelled the run %(subject)s"))
IGNORE_WINDOW = Action("run.window", _("%(actor)s chose whether the run %(subject)s keeps to the window"))
SETTLE_RUN = Action("run.settle", _("%(actor)s settled an interrupted batch of the run %(subject)s"))
CHANGE_BUDGET = Action("budget.change", _("%(actor)s changed the size budget of %(subject)s"))
CHANGE_PACING = Action("pacing.change", _("%(actor)s changed the %(subject)s"))

END_ACTIONS = {
    "succeeded": Action("run.finish", _("%(actor)s finished the run %(subject)s")),
    "incomplete": Action("run.incomplete", _("%(actor)s tried to finish the run %(subject)s")),
    "failed": Action("run.fail", _("%(actor)s tried to carry out the run %(subject)s")),
    "cancelled": Action("run.stop", _("%(actor)s stopped the run %(subject)s for good")),
}

START_SEARCH = Action("search.start", _("%(actor)s started the search %(subject)s"))
CANCEL_SEARCH = Action("search.cancel", _("%(actor)s cancelled the search %(subject)s"))
SEARCH_END_ACTIONS = {
    "succeeded": Action("search.finish", _("%(actor)s finished the search %(subject)s")),
    "incomplete": Action("search.incomplete", _("%(actor)s tried to finish the search %(subject)s")),
    "failed": Action("search.fail", _("%(actor)s tried to carry out the search %(subject)s")),
}

REVEAL_ERASURE = Action("erasure.reveal", _("%(actor)s revealed the values of the erasure %(subject)s"))
START_ERASURE = Action("erasure.start", _("%(actor)s started the erasure %(subject)s"))
RESUME_ERASURE = Action("erasure.resume", _("%(actor)s resumed the erasure %(subject)s"))
CANCEL_ERASURE = Action("erasure.cancel", _("%(actor)s cancelled the erasure %(subject)s"))
CLOSE_ERASURE = Action("erasure.close", _("%(actor)s closed the erasure %(subject)s as it stood"))
ISSUE_CERTIFICATE = Action("erasure.certify", _("%(actor)s certified the erasure %(subject)s"))
FIND_UNHELD = Action("erasure.unheld", _("%(actor)s found that a hold had let go in the erasure %(subject)s"))
DISMISS_REMINDER = Action("erasure.dismiss", _("%(actor)s dismissed the reminder of the erasure %(subject)s"))
ERASURE_END_ACTIONS = {
    "succeeded": Action("erasure.finish", _("%(actor)s finished the erasure %(subject)s")),
    "incomplete": Action("erasure.incomplete", _("%(actor)s tried to finish the erasure %(subject)s")),
    "failed": Action("erasure.fail", _("%(actor)s tried to carry out the erasure %(subject)s")),
    "cancelled": Action("erasure.stop", _("%(actor)s stopped the erasure %(subject)s for good")),
}

OPEN_ROUTE = Action("route.open", _("%(actor)s opened %(subject)s"))

HISTORY = Subject("audit", label="the audit history")

EXPORT = Action("audit.export", _("%(actor)s exported entries of the audit history"))
VERIFY = Action("audit.verify", _("%(actor)s asked for a verification of the audit history"))
ISSUE_REPORT = Action("report.issue", _("%(actor)s downloaded a period report"))
ACCEPT_CONSOLE = Action("console.accept", _("%(actor)s accepted this console as the one that may delete"))
