"""Every transition of a request.

preparing → pending → approved
   ↓          ↓
 failed     rejected | cancelled | expired

Its requester may cancel it. So does the application, as soon as it can no longer be approved.
"""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.errors import Conflict, Forbidden
from approvals.host import Actor, Event, host
from approvals.kinds import kind_of
from approvals.models import OPEN_STATES, Comment, Decision, Request, State, Verdict
from approvals.text import clean_note


def open_request(
    actor: Actor,
    *,
    kind: str,
    terms: dict[str, Any],
    reason: str,
    findings: dict[str, Any] | None = None,
    preparing: bool = False,
) -> Request:
    """The feature has checked that this person may ask. With `preparing`, it calls `submit` later."""
    reason = clean_note(reason, "reason")
    with host().transition(actor, Event.OPEN, None):
        if actor.user is None:
            raise Forbidden(_("Only a person can make a request."), "not_a_person")
        request = Request.objects.create(
            kind=kind,
            state=State.PREPARING,
            requester=actor.user,
            reason=reason,
            terms=terms,
            findings=findings or {},
            created_at=host().now(),
        )
        if not preparing:
            _make_pending(request)
        _allow_no_duplicate(request)
        host().announce(actor, Event.OPEN, request, reason)
    return request


def submit(request_id: int, *, findings: dict[str, Any]) -> Request:
    with host().transition(None, Event.SUBMIT, request_id):
        request = Request.objects.get(pk=request_id)
        decisions.check_state(request, State.PREPARING)
        request.findings = findings
        _make_pending(request)
        if kind_of(request).needs_no_approval(request):
            _grant(None, request, quorum=0)
        else:
            host().announce(None, Event.SUBMIT, request)
    return request


def fail(request_id: int, *, why: str, findings: dict[str, Any] | None = None) -> Request:
    with host().transition(None, Event.FAIL, request_id):
        request = Request.objects.get(pk=request_id)
        decisions.check_state(request, State.PREPARING)
        request.failure = why
        request.findings = findings or {}
        _close(request, State.FAILED)
        host().announce(None, Event.FAIL, request, why)
    return request


def approve(actor: Actor, request_id: int, *, digest: str, comment: str = "") -> Request:
    comment = clean_note(comment, "comment", required=False)
    expire_due()
    reconcile(request_id)
    with host().transition(actor, Event.APPROVE, request_id):
        request = Request.objects.get(pk=request_id)
        decisions.check_may_approve(actor, request)
        if not digest:
            raise ValidationError({"digest": [_("Send the digest of the request as you reviewed it.")]})
        if digest != decisions.digest(request):
            raise Conflict(
                _("The terms or the safeguards are not those that you saw. Review the request again."),
                "stale_digest",
            )
        _vote(actor, request, Verdict.APPROVE, comment)
        host().announce(actor, Event.APPROVE, request, comment)
        quorum = decisions.quorum(request)
        if len(decisions.approvals(request)) >= quorum:
            _grant(actor, request, quorum=quorum)
    return request


def reject(actor: Actor, request_id: int, *, comment: str = "") -> Request:
    comment = clean_note(comment, "comment", required=False)
    expire_due()
    with host().transition(actor, Event.REJECT, request_id):
        request = Request.objects.get(pk=request_id)
        decisions.check_may_decide(actor, request)
        _vote(actor, request, Verdict.REJECT, comment)
        _close(request, State.REJECTED)
        host().announce(actor, Event.REJECT, request, comment)
    return request


def cancel(actor: Actor, request_id: int, *, comment: str = "", is_typed: bool = True) -> Request:
    """The kind checks a comment that was typed, and not one that the application worded."""
    comment = clean_note(comment, "comment", required=False)
    expire_due()
    with host().transition(actor, Event.CANCEL, request_id):
        request = Request.objects.get(pk=request_id)
        if actor.user is None or actor.user.pk != request.requester_id:
            raise Forbidden(_("Only the person who made a request can cancel it."), "not_requester")
        decisions.check_state(request, *OPEN_STATES)
        if comment:
            if is_typed:
                kind_of(request).check_comment(request, actor, comment)
            Comment.objects.create(request=request, author=actor.user, text=comment)
        _close(request, State.CANCELLED)
        host().announce(actor, Event.CANCEL, request, comment)
    return request


def add_comment(actor: Actor, request_id: int, *, text: str) -> Comment:
    text = clean_note(text, "comment")
    with host().transition(actor, Event.COMMENT, request_id):
        host().check_commenter(actor)
        request = Request.objects.get(pk=request_id)
        kind_of(request).check_comment(request, actor, text)
        comment = Comment.objects.create(request=request, author=actor.user, text=text)
        host().announce(actor, Event.COMMENT, request, text)
    return comment


def expire_due(now: datetime | None = None) -> None:
    """Close the requests whose time is certainly up. Also called before requests are shown or decided."""
    due = Request.objects.filter(state=State.PENDING, expires_at__lte=now or host().earliest_now())
    for request_id in list(due.values_list("pk", flat=True)):
        with host().exclusive():
            if request := due.filter(pk=request_id).first():
                _close(request, State.EXPIRED)
                host().announce(None, Event.EXPIRE, request)


def reconcile(request_id: int) -> None:
    """Cancel a request that can no longer be approved, or drop the votes of those who lost their say."""
    with host().exclusive():
        if request := Request.objects.filter(pk=request_id, state__in=OPEN_STATES).first():
            reconcile_locked(request)


def reconcile_locked(request: Request) -> None:
    """For a caller that read this open request while excluding other changes."""
    if _cancel_unless(partial(decisions.check_still_holds, request), request):
        return
    if votes := list(request.decisions.filter(dropped_at=None)):
        deciders = {person.pk for person in host().deciders(request)}
        for vote in votes:
            if vote.decider_id not in deciders:
                vote.dropped_at = host().now()
                vote.save(update_fields=["dropped_at"])
                host().announce_dropped(vote)


def apply_shorter_expiry() -> None:
    """Bring pending requests under the expiry now in force. It never gives one more time."""
    expiry = host().rules().expiry
    for request in Request.objects.filter(state=State.PENDING):
        if request.submitted_at and request.expires_at:
            request.expires_at = min(request.expires_at, request.submitted_at + expiry)
            request.save(update_fields=["expires_at"])


def _allow_no_duplicate(request: Request) -> None:
    others = Request.objects.filter(kind=request.kind, state=State.PENDING, expires_at__gt=request.created_at)
    for other in others.exclude(pk=request.pk).order_by("pk"):
        if not kind_of(request).duplicates(request, other):
            continue
        # Asking again is how an approver who came later gets a say.
        if decisions.lacks_approvers(other) and not decisions.lacks_approvers(request):
            _cancel_unless(partial(_replaced_by, request), other)
        elif not _cancel_unless(partial(decisions.check_still_holds, other), other):
            message = _("Request %(id)d by %(name)s already asks for this, and waits for approval.")
            names = {"id": other.pk, "name": other.requester.get_username()}
            raise Conflict(message % names, "already_requested")


def _replaced_by(request: Request) -> None:
    message = _("Too few people could approve it, and request %(id)d asks for the same.")
    raise Conflict(message % {"id": request.pk}, "stale_request")


def _cancel_unless(check: Callable[[], None], request: Request) -> bool:
    """Whether it was cancelled. The cause is worded now for every reader, since the world moves on."""
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            try:
                check()
            except Conflict as refusal:
                request.cause_code, request.cause_words[language] = refusal.code, str(refusal)
            else:
                return False
    _close(request, State.CANCELLED)
    with translation.override(settings.LANGUAGE_CODE):
        cause = request.cause
    host().announce(None, Event.CANCEL, request, cause)
    return True


def _make_pending(request: Request) -> None:
    request.state = State.PENDING
    request.submitted_at = host().now()
    request.expires_at = request.submitted_at + host().rules().expiry
    request.terms_digest = decisions.terms_digest(request)
    request.save()


def _vote(actor: Actor, request: Request, verdict: Verdict, comment: str) -> None:
    if comment:
        kind_of(request).check_comment(request, actor, comment)
    Decision.objects.create(
        request=request,
        decider=actor.user,
        requester_id=request.requester_id,
        verdict=verdict,
        digest=decisions.digest(request) or "",
        comment=comment,
    )


def _grant(actor: Actor | None, request: Request, *, quorum: int) -> None:
    request.final_quorum = quorum
    _close(request, State.APPROVED)
    host().announce(actor, Event.GRANT, request)
    kind_of(request).carry_out(request, actor)


def _close(request: Request, state: State) -> None:
    request.final_digest = decisions.digest(request) or ""
    request.final_quorum = decisions.quorum(request)
    request.state = state
    request.closed_at = host().now()
    request.save()
    if state != State.APPROVED:
        kind_of(request).abandon(request)
