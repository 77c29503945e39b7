"""What people can do with an erasure. No refusal quotes a value, since refusals are audited."""

from collections.abc import Sequence
from dataclasses import asdict
from unicodedata import category

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from approvals import decisions
from approvals.errors import Conflict, Forbidden
from approvals.host import Event
from approvals.models import OPEN_STATES, Request, State
from approvals.services import cancel as cancel_request
from approvals.services import open_request
from approvals.text import clean_note, is_storable
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import (
    CANCEL_ERASURE,
    CLOSE_ERASURE,
    DISMISS_REMINDER,
    REQUEST_ACTIONS,
    RESUME_ERASURE,
    REVEAL_ERASURE,
    Subject,
)
from retention.audit.recording import change, record, refusals
from retention.core.actors import Actor
from retention.core.errors import invalid, refusal_of
from retention.erasures import reminders, stages
from retention.erasures.bookkeeping import withdraw_rows
from retention.erasures.matching import Matcher, Wanted
from retention.erasures.models import KIND, Erasure, Match, Secret, Stage, Standing
from retention.erasures.plain import without_percents
from retention.filters.spelling import INVISIBLE, tidy_id
from retention.filters.validation import MAX_ID_LENGTH, MAX_IDS
from retention.keys.errors import KeyProblem
from retention.runs.erased import may_know_matches
from retention.runs.terms import ErasureTerms
from retention.searches.matching import Needle, readings, telling_length
from retention.store.connection import open_store
from retention.store.filters import fold
from retention.store.pin import check_is_for_pinned_store, check_pin

MOST_VALUES = 50
SHORTEST_VALUE, SHORTEST_TIED_VALUE, LONGEST_VALUE = 4, 3, 500
LONGEST_PROPERTY = LONGEST_REFERENCE = 200
_OPENING = Subject("request", label=f"({KIND})")


@sensitive_variables()
def request_erasure(
    actor: Actor,
    *,
    match: Sequence[Wanted],
    reference: str,
    reason: str,
    except_ids: Sequence[str] = (),
    instead_of: int | None = None,
) -> Request:
    """The worker then looks for the rows, and only then can anyone approve it."""
    with refusals(actor, REQUEST_ACTIONS[Event.OPEN], _OPENING):
        _require_both_roles(actor)
        wanted, excepted = _clean_values(match), _clean_ids(except_ids)
        reference, reason = _clean_reference(reference), clean_note(reason, "reason")
        for field, text in (("reference", reference), ("reason", reason)):
            check_names_no_value(field, text, wanted)
        with open_store(time_limit=15) as store:
            check_pin(identity := store.identity())
        terms = ErasureTerms(
            asdict(identity), reference, len(wanted), len({fold(tidy_id(key)) for key in excepted})
        )
        with change(actor, REQUEST_ACTIONS[Event.OPEN], _OPENING):
            _require_both_roles(actor)
            request = open_request(actor, kind=KIND, terms=terms.as_json(), reason=reason, preparing=True)
            Erasure.objects.create(
                request=request,
                sealed=Secret(wanted, []).sealed(),
                except_ids=excepted,
                rows_by_value=[0] * len(wanted),
            )
            if instead_of:
                comment = _("Made again as request %(id)d.") % {"id": request.pk}
                cancel_request(actor, instead_of, comment=comment, is_typed=False)
    return request


@sensitive_variables()
def request_again(actor: Actor, erasure_id: int, *, also_except: Sequence[str]) -> Request:
    """The same values with more rows left out. It takes the place of the requester's open request."""
    with refusals(actor, REQUEST_ACTIONS[Event.OPEN], _OPENING):
        _require_both_roles(actor)
        earlier = Erasure.objects.select_related("request").get(pk=erasure_id)
        if actor.user != earlier.request.requester:
            raise Forbidden(_("Only the person who made a request can make it again."), "not_requester")
        decisions.check_state(earlier.request, *OPEN_STATES)
        return request_erasure(
            actor,
            match=earlier.secret().wanted,
            reference=earlier.terms.reference,
            reason=earlier.request.reason,
            except_ids=[*earlier.except_ids, *also_except],
            instead_of=erasure_id,
        )


def _require_both_roles(actor: Actor) -> None:
    require(actor, Role.OPERATOR)
    require(actor, Role.PAYLOAD_READER)


def _clean_values(match: Sequence[Wanted]) -> list[Wanted]:
    if not 1 <= len(match) <= MOST_VALUES:
        raise invalid("match", _("Give from 1 to %(limit)d values.") % {"limit": MOST_VALUES})
    cleaned = {}
    for number, given in enumerate(match, 1):
        value, property = map(_trimmed, given)
        if problem := _problem_with(value, property):
            raise invalid(
                "match", _("Value %(number)d: %(problem)s") % {"number": number, "problem": problem}
            )
        cleaned[value.casefold(), property.casefold()] = Wanted(value, property)
    return list(cleaned.values())


def _trimmed(text: str) -> str:
    """What is invisible inside it stays, since the job may have that too."""
    return text.strip("".join(each for each in set(text) if each.isspace() or INVISIBLE.match(each)))


def _problem_with(value: str, property: str) -> str:
    shortest = SHORTEST_TIED_VALUE if property else SHORTEST_VALUE
    if len(value) > LONGEST_VALUE:
        return _("Write at most %(limit)d characters.") % {"limit": LONGEST_VALUE}
    if len(property) > LONGEST_PROPERTY:
        return _("A property's name has at most %(limit)d characters.") % {"limit": LONGEST_PROPERTY}
    if _has_controls(INVISIBLE.sub("", value + property)):
        return _("Remove the control characters.")
    *_escaped, decoded = readings(without_percents(INVISIBLE.sub("", value)))
    if telling_length(filter(str.isalnum, decoded)) < shortest:
        return _("Write at least %(limit)d letters or digits. Fewer could be anyone's.") % {"limit": shortest}
    return ""


def _has_controls(text: str) -> bool:
    return any(category(each) in ("Cc", "Cs") for each in text)


def _clean_ids(ids: Sequence[str]) -> list[str]:
    if len(ids) > MAX_IDS or any(not key or len(key) > MAX_ID_LENGTH or not is_storable(key) for key in ids):
        message = _("Give at most %(most)d job ids, each of 1 to %(length)d characters.")
        raise invalid("except_ids", message % {"most": MAX_IDS, "length": MAX_ID_LENGTH})
    # In both spellings: a job would be erased if the braces or quotes of a copied id hid it.
    return list({fold(spelt): spelt for key in ids for spelt in (key, tidy_id(key))}.values())


def _clean_reference(reference: str) -> str:
    if not (reference := _plain(reference)):
        raise invalid("reference", _("Give the case a reference, such as its ticket's number."))
    if len(reference) > LONGEST_REFERENCE:
        raise invalid("reference", _("Write at most %(limit)d characters.") % {"limit": LONGEST_REFERENCE})
    if _has_controls(reference):
        raise invalid("reference", _("Remove the control characters."))
    return reference


def _plain(text: str) -> str:
    return " ".join(INVISIBLE.sub("", text).split())


@sensitive_variables()
def check_names_no_value(field: str, text: str, wanted: Sequence[Wanted]) -> None:
    values, text = [_plain(each.value) for each in wanted], _plain(text)
    if Needle(*values).is_in(text) or Matcher(list(map(Wanted, values))).occurs_in(text):
        message = _("This is kept for ever, so it must not contain a value that is to be erased.")
        raise invalid(field, message)


@sensitive_variables()
def check_comment(actor: Actor, erasure: Erasure, text: str) -> None:
    """A refusal would confirm a guess, so whoever may not see the values is refused whatever they write."""
    if erasure.closed_at:
        return
    if refusal_of(_check_may_know, actor, erasure):
        message = _("While an erasure is open, only a payload reader or its approver can comment on it.")
        raise Forbidden(message, "missing_role")
    if not text:
        return
    try:
        wanted = erasure.secret().wanted
    except KeyProblem:
        message = _(
            "Without the encryption key, a comment cannot be checked for the values to be erased. "
            "Send this without the comment, or restore the key."
        )
        raise invalid("comment", message) from None
    check_names_no_value("comment", text, wanted)


def _check_may_know(actor: Actor, erasure: Erasure) -> None:
    if not may_know_matches(actor, erasure.request):
        raise Forbidden(
            _("Only a payload reader or this request's approver can reveal them."), "missing_role"
        )


def matches_for(actor: Actor, erasure: Erasure) -> QuerySet[Match]:
    """Which jobs name the person is as telling as a search's result."""
    with refusals(actor, REVEAL_ERASURE, erasure.subject):
        _check_may_know(actor, erasure)
    return erasure.matches.all()


def check_may_reveal(actor: Actor, erasure: Erasure) -> None:
    _check_may_know(actor, erasure)
    if erasure.closed_at:
        raise Conflict(_("This erasure is closed, so its values have been dropped."), "values_dropped")


@sensitive_variables()
def reveal(actor: Actor, erasure_id: int) -> Secret:
    """The audit entry is committed before they are handed over."""
    with change(actor, REVEAL_ERASURE, _subject(erasure_id)):
        erasure = Erasure.objects.select_related("request").get(pk=erasure_id)
        check_may_reveal(actor, erasure)
        secret = erasure.secret()
        record(actor, REVEAL_ERASURE, erasure.subject)
    return secret


def can_resume(erasure: Erasure) -> bool:
    return erasure.stage == Stage.ENDED and not erasure.closed_at


def can_cancel(erasure: Erasure) -> bool:
    """Until it is approved, it is the request that is cancelled."""
    return erasure.request.state == State.APPROVED and not erasure.closed_at


def resume(actor: Actor, erasure_id: int) -> Erasure:
    with change(actor, RESUME_ERASURE, _subject(erasure_id)):
        require(actor, Role.OPERATOR)
        erasure = Erasure.objects.select_related("request").get(pk=erasure_id)
        if not can_resume(erasure):
            raise Conflict(
                _("Only an erasure that ended with work left, and is still open, can be resumed."),
                "wrong_state",
            )
        check_is_for_pinned_store(erasure.request)
        record(actor, RESUME_ERASURE, erasure.subject, before={"state": erasure.state})
        stages.start(erasure)
    return erasure


def cancel(actor: Actor, erasure_id: int) -> Erasure:
    """Stops one that is under way. One that has ended with work left is closed as it stands."""
    with change(actor, CANCEL_ERASURE, _subject(erasure_id)):
        require(actor, Role.OPERATOR, Role.APPROVER)
        erasure = Erasure.objects.select_for_update().get(pk=erasure_id)
        if not can_cancel(erasure):
            raise Conflict(
                _("Only an erasure that is approved, and still open, can be cancelled."), "wrong_state"
            )
        stop(actor, erasure)
    return erasure


def stop(actor: Actor, erasure: Erasure) -> None:
    has_ended = erasure.stage == Stage.ENDED
    record(actor, CLOSE_ERASURE if has_ended else CANCEL_ERASURE, erasure.subject)
    if has_ended:
        stages.close_unfinished(erasure)
    else:
        stages.cancel(actor, erasure)


def dismiss_reminder(actor: Actor, erasure_id: int) -> None:
    """For work that a closed case left, and rows whose hold has ended, if they need no new erasure."""
    with change(actor, DISMISS_REMINDER, _subject(erasure_id)):
        require(actor, Role.OPERATOR)
        erasure = Erasure.objects.select_for_update().get(pk=erasure_id)
        unheld, has_work_left = reminders.unheld_rows(erasure), reminders.has_work_left(erasure)
        if erasure.closed_at:  # one that is open can still be resumed, and erase them
            withdraw_rows(erasure, only=unheld)
        details: dict[str, int | str] = {"row_count": unheld.update(standing=Standing.SETTLED)}
        if has_work_left:
            erasure.write(settled_at=timezone.now())
            details["state"] = erasure.state
        elif not details["row_count"]:
            raise Conflict(_("This erasure has no such reminder."), "wrong_state")
        record(actor, DISMISS_REMINDER, erasure.subject, details=details)


def _subject(erasure_id: int) -> Subject:
    return Erasure(pk=erasure_id).subject
