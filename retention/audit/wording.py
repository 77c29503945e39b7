"""What an entry's parts are called on a page. The entry itself is never translated."""

import re
from typing import Any

from django.utils.dates import WEEKDAYS_ABBR
from django.utils.text import capfirst
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from retention.audit.actions import ACTIONS
from retention.audit.models import Entry, Outcome

NOT_PEOPLE = {
    "(worker)": _("The worker"),
    "(shell)": _("Someone at the shell"),
    "(web)": _("A visitor"),
    "(api)": _("An API client"),
}
WARNINGS = {
    "waive_minimum": _("Minimum retention waived"),
    "skip_export": _("No export: cannot be undone"),
}
# By subject and stored label, so that an account of the same name keeps it.
SUBJECTS = {
    ("safeguards", "safeguards"): pgettext_lazy("what an actor changed", "safeguards"),
    ("pacing", "pacing"): pgettext_lazy("what an actor changed", "pacing"),
}
# By the first part of an action's code.
GROUPS = {
    "account": _("Accounts"),
    "audit": _("Audit history"),
    "budget": _("Policies"),
    "cause": _("Jobs"),
    "console": _("Installation"),
    "erasure": _("Erasures"),
    "export": _("Exports"),
    "hold": _("Holds"),
    "invitation": _("Accounts"),
    "job": _("Jobs"),
    "key": _("Installation"),
    "notification": _("Notifications"),
    "pacing": _("Runs"),
    "policy": _("Policies"),
    "receipt": _("Runs"),
    "report": _("Audit history"),
    "request": _("Requests"),
    "run": _("Runs"),
    "safeguards": _("Safeguards"),
    "search": _("Jobs"),
    "store": _("Installation"),
    "token": _("Accounts"),
}
OTHER_GROUP = pgettext_lazy("a group of actions", "Other")

ANY_ATTEMPT = _("%(actor)s attempted %(action)s on %(subject)s")

# For each action that can be refused or can fail.
ATTEMPTS = {
    "account.add_totp": _("%(actor)s tried to add an authenticator app"),
    "account.ask_email": _("%(actor)s tried to change an email address"),
    "account.ask_reset": _("%(actor)s tried to ask for a password reset link"),
    "account.change_email": _("%(actor)s tried to set an email address"),
    "account.change_password": _("%(actor)s tried to change a password"),
    "account.connect_sso": _("%(actor)s tried to connect single sign-on"),
    "account.create": _("%(actor)s tried to create an account"),
    "account.deactivate": _("%(actor)s tried to deactivate the account %(subject)s"),
    "account.grant": _("%(actor)s tried to grant roles to %(subject)s"),
    "account.reactivate": _("%(actor)s tried to reactivate the account %(subject)s"),
    "account.remove_totp": _("%(actor)s tried to remove an authenticator app"),
    "account.renew_codes": _("%(actor)s tried to make new recovery codes"),
    "account.reset_sign_in": _("%(actor)s tried to reset how the account %(subject)s signs in"),
    "account.revoke": _("%(actor)s tried to revoke roles from the account %(subject)s"),
    "account.sign_in": _("%(actor)s tried to sign in as %(subject)s"),
    "audit.export": _("%(actor)s tried to export the audit history"),
    "audit.verify": _("%(actor)s tried to start a verification of the audit history"),
    "budget.change": _("%(actor)s tried to change the size budget of %(subject)s"),
    "cause.mark": _("%(actor)s tried to mark the cause %(subject)s"),
    "cause.note": _("%(actor)s tried to leave a note on the cause %(subject)s"),
    "cause.remove_note": _("%(actor)s tried to remove a note from the cause %(subject)s"),
    "cause.reveal": _("%(actor)s tried to reveal messages of the cause %(subject)s"),
    "console.accept": _("%(actor)s tried to accept this console as the one that may delete"),
    "erasure.cancel": _("%(actor)s tried to cancel the erasure %(subject)s"),
    "erasure.dismiss": _("%(actor)s tried to dismiss the reminder of the erasure %(subject)s"),
    "erasure.fail": _("%(actor)s tried to carry out the erasure %(subject)s"),
    "erasure.incomplete": _("%(actor)s tried to finish the erasure %(subject)s"),
    "erasure.resume": _("%(actor)s tried to resume the erasure %(subject)s"),
    "erasure.reveal": _("%(actor)s tried to reveal the values of the erasure %(subject)s"),
    "export.download": _("%(actor)s tried to download the export %(subject)s"),
    "export.download_begin": _("%(actor)s tried to download the export %(subject)s"),
    "export.remove": _("%(actor)s tried to remove the export %(subject)s"),
    "export.verify": _("%(actor)s tried to verify the export %(subject)s"),
    "export.verify_soon": _("%(actor)s tried to verify the export %(subject)s"),
    "hold.place": _("%(actor)s tried to place a hold"),
    "hold.release": _("%(actor)s tried to release the hold %(subject)s"),
    "invitation.accept": _("%(actor)s tried to accept an invitation"),
    "invitation.create": _("%(actor)s tried to invite someone"),
    "invitation.resend": _("%(actor)s tried to make a new link for the invitation %(subject)s"),
    "invitation.withdraw": _("%(actor)s tried to withdraw the invitation %(subject)s"),
    "job.reveal": _("%(actor)s tried to reveal the payload of the job %(subject)s"),
    "key.prepare": _("%(actor)s tried to prepare new keys"),
    "key.rotate": _("%(actor)s tried to switch to new keys"),
    "notification.retry": _("%(actor)s tried to send undelivered notifications again"),
    "notification.test": _("%(actor)s tried to send a test notification"),
    "pacing.change": _("%(actor)s tried to change the pacing"),
    "policy.change": _("%(actor)s tried to change the policy %(subject)s"),
    "policy.create": _("%(actor)s tried to create a policy"),
    "policy.delete": _("%(actor)s tried to delete the policy %(subject)s"),
    "policy.renew": _("%(actor)s tried to renew the policy %(subject)s"),
    "report.issue": _("%(actor)s tried to download a period report"),
    "request.approve": _("%(actor)s tried to approve the request %(subject)s"),
    "request.cancel": _("%(actor)s tried to cancel the request %(subject)s"),
    "request.comment": _("%(actor)s tried to comment on the request %(subject)s"),
    "request.fail": _("%(actor)s tried to prepare the request %(subject)s"),
    "request.open": _("%(actor)s tried to make a request"),
    "request.reject": _("%(actor)s tried to reject the request %(subject)s"),
    "request.submit": _("%(actor)s tried to freeze the rows of the request %(subject)s"),
    "route.open": _("%(actor)s tried to open %(subject)s"),
    "run.cancel": _("%(actor)s tried to cancel the run %(subject)s"),
    "run.fail": _("%(actor)s tried to carry out the run %(subject)s"),
    "run.incomplete": _("%(actor)s tried to finish the run %(subject)s"),
    "run.pause": _("%(actor)s tried to pause the run %(subject)s"),
    "run.queue": _("%(actor)s tried to start a run"),
    "run.resume": _("%(actor)s tried to resume the run %(subject)s"),
    "run.window": _("%(actor)s tried to choose whether the run %(subject)s keeps to the window"),
    "safeguards.change": _("%(actor)s tried to change the safeguards"),
    "safeguards.confirm": _("%(actor)s tried to confirm the safeguards"),
    "search.cancel": _("%(actor)s tried to cancel the search %(subject)s"),
    "search.fail": _("%(actor)s tried to carry out the search %(subject)s"),
    "search.incomplete": _("%(actor)s tried to finish the search %(subject)s"),
    "search.start": _("%(actor)s tried to start a search"),
    "store.pin": _("%(actor)s tried to pin the job store %(subject)s"),
    "token.issue": _("%(actor)s tried to make an API token"),
    "token.revoke": _("%(actor)s tried to revoke the API token %(subject)s"),
}

NAMES = {
    "account": pgettext_lazy("audit field", "account"),
    "active": pgettext_lazy("audit field", "active"),
    "active_jobs": pgettext_lazy("audit field", "active jobs"),
    "address": pgettext_lazy("audit field", "address"),
    "after": pgettext_lazy("audit field", "after"),
    "all_queues": pgettext_lazy("audit field", "all queues"),
    "already_present": pgettext_lazy("audit field", "already present"),
    "approvals_required": pgettext_lazy("audit field", "approvals required"),
    "approver": pgettext_lazy("audit field", "approver"),
    "approvers": pgettext_lazy("audit field", "approvers"),
    "archive": pgettext_lazy("audit field", "archive"),
    "archive_policies": pgettext_lazy("audit field", "archive policies"),
    "batch_size": pgettext_lazy("audit field", "batch size"),
    "before": pgettext_lazy("audit field", "before"),
    "break": pgettext_lazy("audit field", "break"),
    "budget": pgettext_lazy("audit field", "budget"),
    "change": pgettext_lazy("audit field", "change"),
    "changed": pgettext_lazy("audit field", "changed"),
    "changes": pgettext_lazy("audit field", "changes"),
    "checkpoints": pgettext_lazy("audit field", "checkpoints"),
    "code": pgettext_lazy("audit field", "code"),
    "confirmed": pgettext_lazy("audit field", "confirmed"),
    "copied_for_others": pgettext_lazy("audit field", "exported for other policies"),
    "created_at": pgettext_lazy("audit field", "created at"),
    "database": pgettext_lazy("audit field", "database"),
    "deleted": pgettext_lazy("audit field", "deleted"),
    "deleted_from": pgettext_lazy("audit field", "deleted from"),
    "deliveries": pgettext_lazy("audit field", "deliveries"),
    "digest": pgettext_lazy("audit field", "digest"),
    "dlq": pgettext_lazy("audit field", "DLQ"),
    "dlq_policies": pgettext_lazy("audit field", "dlq policies"),
    "document": pgettext_lazy("audit field", "document"),
    "duty_cycle": pgettext_lazy("audit field", "duty cycle"),
    "edition": pgettext_lazy("audit field", "edition"),
    "email": pgettext_lazy("audit field", "email"),
    "enabled": pgettext_lazy("audit field", "enabled"),
    "encryption_key": pgettext_lazy("audit field", "encryption key"),
    "environment": pgettext_lazy("audit field", "environment"),
    "erased": pgettext_lazy("audit field", "erased"),
    "erasure": pgettext_lazy("audit field", "erasure"),
    "except_count": pgettext_lazy("audit field", "ids left out"),
    "excepted": pgettext_lazy("audit field", "by the requester"),
    "expires_at": pgettext_lazy("audit field", "expires at"),
    "export": pgettext_lazy("audit field", "export"),
    "export_keep": pgettext_lazy("audit field", "exports are kept"),
    "export_keep_days": pgettext_lazy("audit field", "export keep days"),
    "export_required": pgettext_lazy("audit field", "export required"),
    "exported": pgettext_lazy("audit field", "exported"),
    "exports": pgettext_lazy("audit field", "exports"),
    "failure_reason": pgettext_lazy("audit field", "failure reason"),
    "failure_reasons": pgettext_lazy("audit field", "failure reasons"),
    "file_count": pgettext_lazy("audit field", "file count"),
    "files": pgettext_lazy("audit field", "files"),
    "filter": pgettext_lazy("audit field", "filter"),
    "filter_digest": pgettext_lazy("audit field", "filter digest"),
    "first_at": pgettext_lazy("audit field", "first at"),
    "form": pgettext_lazy("audit field", "form"),
    "format": pgettext_lazy("audit field", "format"),
    "has_password": pgettext_lazy("audit field", "has password"),
    "has_sso": pgettext_lazy("audit field", "has sso"),
    "has_totp": pgettext_lazy("audit field", "has totp"),
    "held": pgettext_lazy("audit field", "held"),
    "hold": pgettext_lazy("audit field", "hold"),
    "host": pgettext_lazy("audit field", "host"),
    "id": pgettext_lazy("audit field", "id"),
    "id_count": pgettext_lazy("audit field", "id count"),
    "identity": pgettext_lazy("audit field", "identity"),
    "ids": pgettext_lazy("audit field", "ids"),
    "ignore_window": pgettext_lazy("audit field", "ignore window"),
    "in_doubt": pgettext_lazy("audit field", "in doubt"),
    "inviter": pgettext_lazy("audit field", "inviter"),
    "keep": pgettext_lazy("audit field", "keep"),
    "kept_until": pgettext_lazy("audit field", "kept until"),
    "kind": pgettext_lazy("audit field", "kind"),
    "label": pgettext_lazy("audit field", "label"),
    "last_at": pgettext_lazy("audit field", "last at"),
    "left_out": pgettext_lazy("audit field", "left out"),
    "left_to_others": pgettext_lazy("audit field", "left to other policies"),
    "link_made": pgettext_lazy("audit field", "link made"),
    "link_shown": pgettext_lazy("audit field", "link shown"),
    "locked": pgettext_lazy("audit field", "locked"),
    "loosening_count": pgettext_lazy("audit field", "loosening count"),
    "loosenings": pgettext_lazy("audit field", "loosenings"),
    "losses": pgettext_lazy("audit field", "losses"),
    "lost_generations": pgettext_lazy("audit field", "lost generations"),
    "mark": pgettext_lazy("audit field", "mark"),
    "max_log_used_percent": pgettext_lazy("audit field", "max log used percent"),
    "max_queue_lag_seconds": pgettext_lazy("audit field", "max queue lag seconds"),
    "max_rows": pgettext_lazy("audit field", "max rows"),
    "method": pgettext_lazy("audit field", "method"),
    "minimum_archive_days": pgettext_lazy("audit field", "minimum archive days"),
    "minimum_days": pgettext_lazy("audit field", "minimum days"),
    "minimum_dlq_days": pgettext_lazy("audit field", "minimum dlq days"),
    "missing": pgettext_lazy("audit field", "missing"),
    "moved": pgettext_lazy("audit field", "moved"),
    "name": pgettext_lazy("audit field", "name"),
    "needs_approval": pgettext_lazy("audit field", "needs approval"),
    "new": pgettext_lazy("audit field", "not approved"),
    "not_erased": pgettext_lazy("audit field", "not erased"),
    "owners": pgettext_lazy("audit field", "owners"),
    "note": pgettext_lazy("audit field", "note"),
    "not_before": pgettext_lazy("audit field", "not before"),
    "password_set": pgettext_lazy("audit field", "password set"),
    "policies_digest": pgettext_lazy("audit field", "policies digest"),
    "policy": pgettext_lazy("audit field", "policy"),
    "problems": pgettext_lazy("audit field", "problems"),
    "queue": pgettext_lazy("audit field", "queue"),
    "queues": pgettext_lazy("audit field", "queues"),
    "reference": pgettext_lazy("audit field", "case reference"),
    "referenced": pgettext_lazy("audit field", "referenced"),
    "remaining": pgettext_lazy("audit field", "remaining"),
    "renewed": pgettext_lazy("audit field", "renewed"),
    "repeats": pgettext_lazy("audit field", "repeats"),
    "request": pgettext_lazy("audit field", "request"),
    "request_expiry_hours": pgettext_lazy("audit field", "request expiry hours"),
    "restored": pgettext_lazy("audit field", "restored"),
    "revision": pgettext_lazy("audit field", "revision"),
    "roles": pgettext_lazy("audit field", "roles"),
    "row_count": pgettext_lazy("audit field", "row count"),
    "rows": pgettext_lazy("audit field", "rows"),
    "rows_per_second": pgettext_lazy("audit field", "rows per second"),
    "rows_read": pgettext_lazy("audit field", "rows read"),
    "run": pgettext_lazy("audit field", "run"),
    "schedule": pgettext_lazy("audit field", "schedule"),
    "schema": pgettext_lazy("audit field", "schema"),
    "second_factor": pgettext_lazy("audit field", "second factor"),
    "sensitive_payloads": pgettext_lazy("audit field", "sensitive payloads"),
    "service": pgettext_lazy("audit field", "service"),
    "sha256": pgettext_lazy("audit field", "sha256"),
    "shielded": pgettext_lazy("audit field", "shielded"),
    "shortened": pgettext_lazy("audit field", "shortened"),
    "signature": pgettext_lazy("audit field", "signature"),
    "signing_key": pgettext_lazy("audit field", "signing key"),
    "size": pgettext_lazy("audit field", "size"),
    "skip_export": pgettext_lazy("audit field", "skip export"),
    "skipped": pgettext_lazy("audit field", "skipped"),
    "sort": pgettext_lazy("audit field", "sort"),
    "source": pgettext_lazy("audit field", "source"),
    "state": pgettext_lazy("audit field", "state"),
    "storage": pgettext_lazy("audit field", "storage"),
    "store": pgettext_lazy("audit field", "store"),
    "subjects": pgettext_lazy("audit field", "subjects"),
    "table": pgettext_lazy("audit field", "table"),
    "through": pgettext_lazy("audit field", "through"),
    "time_zone": pgettext_lazy("audit field", "time zone"),
    "tokens_revoked": pgettext_lazy("audit field", "tokens revoked"),
    "too_young": pgettext_lazy("audit field", "too young"),
    "type": pgettext_lazy("audit field", "type"),
    "types": pgettext_lazy("audit field", "types"),
    "unapproved_rows_per_day": pgettext_lazy("audit field", "unapproved rows per day"),
    "unchanged": pgettext_lazy("audit field", "unchanged"),
    "unexportable": pgettext_lazy("audit field", "unexportable"),
    "unsearched": pgettext_lazy("audit field", "not searched"),
    "until": pgettext_lazy("audit field", "until"),
    "user": pgettext_lazy("audit field", "user"),
    "value_count": pgettext_lazy("audit field", "value count"),
    "waive_minimum": pgettext_lazy("audit field", "waive minimum"),
    "waived_days": pgettext_lazy("audit field", "waived minimum, days"),
    "why": pgettext_lazy("audit field", "why"),
    "windows": pgettext_lazy("audit field", "windows"),
    "younger_than": pgettext_lazy("audit field", "younger than"),
}

# The console's own words, where they are the value of one of these fields or part of a subject's label.
_CODED_FIELDS = ("keep", "kind", "method", "roles", "sort", "state", "table")
VALUES = {
    "access": pgettext_lazy("audit value", "access"),
    "admin": pgettext_lazy("audit value", "admin"),
    "approved": pgettext_lazy("audit value", "approved"),
    "approver": pgettext_lazy("audit value", "approver"),
    "archive": pgettext_lazy("audit value", "archive"),
    "auditor": pgettext_lazy("audit value", "auditor"),
    "cancelled": pgettext_lazy("audit value", "cancelled"),
    "cleanup": pgettext_lazy("audit value", "cleanup"),
    "dlq": pgettext_lazy("audit value", "dlq"),
    "erasure": pgettext_lazy("audit value", "erasure"),
    "expired": pgettext_lazy("audit value", "expired"),
    "export_deletion": pgettext_lazy("audit value", "export deletion"),
    "failed": pgettext_lazy("audit value", "failed"),
    "forever": pgettext_lazy("audit value", "forever"),
    "generation": pgettext_lazy("audit value", "generation"),
    "hold_release": pgettext_lazy("audit value", "hold release"),
    "incomplete": pgettext_lazy("audit value", "incomplete"),
    "metrics": pgettext_lazy("audit value", "metrics"),
    "operator": pgettext_lazy("audit value", "operator"),
    "password": pgettext_lazy("audit value", "password"),
    "paused": pgettext_lazy("audit value", "paused"),
    "payload_reader": pgettext_lazy("audit value", "payload reader"),
    "pending": pgettext_lazy("audit value", "pending"),
    "policy": pgettext_lazy("audit value", "policy"),
    "policy_set": pgettext_lazy("audit value", "policy set"),
    "preparing": pgettext_lazy("audit value", "preparing"),
    "purge": pgettext_lazy("audit value", "purge"),
    "queued": pgettext_lazy("audit value", "queued"),
    "rejected": pgettext_lazy("audit value", "rejected"),
    "restore": pgettext_lazy("audit value", "restore"),
    "running": pgettext_lazy("audit value", "running"),
    "safeguards": pgettext_lazy("audit value", "safeguards"),
    "shorter_copy": pgettext_lazy("audit value", "shorter copy"),
    "sooner": pgettext_lazy("audit value", "sooner"),
    "sso": pgettext_lazy("audit value", "sso"),
    "succeeded": pgettext_lazy("audit value", "succeeded"),
    "under_minimum": pgettext_lazy("audit value", "under the minimum"),
    "viewer": pgettext_lazy("audit value", "viewer"),
    "waiting": pgettext_lazy("audit value", "waiting"),
}
_CODED_LABELS = {
    "export": re.compile(r"(?<=\()\w+(?=\)$)"),  # "#8 (dlq)"
    "hold": re.compile(r"^\w+(?= #)"),  # "dlq #2"
    "key": re.compile(r"^generation"),
    "policy": re.compile(r"^\w+(?=/)"),  # "archive/mail"
    "request": re.compile(r"\w+(?=\)$)"),  # "#5 (purge)"
    "run": re.compile(r"\w+(?=, |\)$)"),  # "#8 (purge, dlq)"
    "search": re.compile(r"\w+(?=\)$)"),  # "#3 (dlq)"
}

# Reasons that the console always stores in English.
REASONS = {
    "Its time was up.": _("Its time was up."),
    "No account has the name that was typed.": _("No account has the name that was typed."),
    "The account is deactivated.": _("The account is deactivated."),
    "The download broke off before its end.": _("The download broke off before its end."),
    "Too many failed attempts.": _("Too many failed attempts."),
    "Wrong code.": _("Wrong code."),
    "Wrong password.": _("Wrong password."),
}


def actor_name(actor: str) -> str:
    return str(NOT_PEOPLE.get(actor, actor))


def subject_name(entry: Entry) -> str:
    kind, _colon, key = entry.subject.partition(":")
    label = entry.subject_label
    if known := SUBJECTS.get((entry.subject, label)):
        return str(known)
    if not label:
        # A refusal may come before its subject was looked up. Its sentence says what kind of thing that is.
        return f"#{key}" if key.isdigit() and entry.action in ATTEMPTS else entry.subject
    if kind in _CODED_LABELS:
        return _CODED_LABELS[kind].sub(lambda word: str(VALUES.get(word[0], word[0])), label)
    return label


def action_name(code: str) -> str:
    """Its sentence with nobody in it: "Approved the request"."""
    if code not in ACTIONS:
        return code
    kind = code.partition(".")[0]
    text = str(ACTIONS[code].sentence) % {"actor": "", "subject": SUBJECTS.get((kind, kind), "…")}
    return capfirst(text.lstrip(": "))


def reason_of(entry: Entry) -> str:
    """What a person wrote stays as written. What the console wrote is translated, if it was in English."""
    if entry.outcome == Outcome.OK and entry.actor != "(worker)":
        return entry.reason
    if entry.reason and (whole := gettext(entry.reason)) != entry.reason:
        return whole
    # Such as a run's cause, followed by what the job store said.
    return " ".join(gettext(part) if part else "" for part in re.split(r"(?<=\.) ", entry.reason))


def field_label(path: tuple[str, ...]) -> str:
    """For a key, or nested keys such as `skipped`, `too_young`. An unlisted one shows as it is stored."""
    if path == ("remaining", "active"):  # jobs, where the word is otherwise said of an account
        path = ("remaining", "active_jobs")
    return capfirst(": ".join(str(NAMES.get(key, key.replace("_", " "))) for key in path))


def value_in_words(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    text = "" if value is None else str(value)
    return str(VALUES.get(text, text)) if name in _CODED_FIELDS else text


def window_in_words(window: dict[str, Any]) -> str:
    """Empty for anything that is not a maintenance window."""
    try:
        days = ", ".join(str(WEEKDAYS_ABBR[day]) for day in window["days"])
        return f"{days} {window['start']}\N{EN DASH}{window['end']}"
    except (KeyError, TypeError):
        return ""
