"""The rows that match: listing them, revealing why they do, and asking again without some."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.erasures import services
from retention.erasures.forms import LeaveOutForm
from retention.erasures.models import Match, Secret, Spot, Standing
from retention.erasures.review import Review
from retention.erasures.views.cases import check_may_ask, review_of
from retention.exports import names
from retention.web.access import requires
from retention.web.forms import errors_on, status_of
from retention.web.paging import keyset_page
from retention.web.reloads import once

_PAGE = 100


@requires(Role.PAYLOAD_READER, Role.APPROVER)
@require_safe
@never_cache
def rows(request: HttpRequest, pk: int) -> HttpResponse:
    return _show(request, review_of(request, pk), LeaveOutForm())


@requires(Role.PAYLOAD_READER, Role.APPROVER)
@require_POST
@never_cache
@once
@sensitive_variables()
def reveal(request: HttpRequest, pk: int) -> HttpResponse:
    """Answers with the page itself. After a redirect, they could be fetched again with no audit entry."""
    case = review_of(request, pk)
    return _show(request, case, LeaveOutForm(), services.reveal(case.actor, pk))


@requires(Role.OPERATOR)
@require_POST
@never_cache
def again(request: HttpRequest, pk: int) -> HttpResponse:
    check_may_ask(request)
    case, form = review_of(request, pk), LeaveOutForm(request.POST)
    if form.is_valid():
        if ids := [*request.POST.getlist("ticked"), *form.cleaned_data["except_ids"]]:
            with errors_on(form):
                asked = services.request_again(case.actor, pk, also_except=ids)
                messages.success(request, _("This takes the place of request %(id)d.") % {"id": pk})
                return redirect(asked)
        else:
            form.add_error(None, _("Tick the rows to leave out, or give their ids."))
    return _show(request, case, form)


@sensitive_variables()
def _show(
    request: HttpRequest, case: Review, form: LeaveOutForm, secret: Secret | None = None
) -> HttpResponse:
    erasure = case.erasure
    has_second_scan = erasure.remaining is not None
    is_second_scan = has_second_scan and request.GET.get("scan") == "second"
    matches = services.matches_for(case.actor, erasure).filter(scan=erasure.scan if is_second_scan else 0)
    if (standing := request.GET.get("standing", "")) not in ("", *Standing.values):
        raise BadRequest("not a standing")
    counts = dict(matches.values_list("standing").annotate(Count("pk")).order_by())
    page = keyset_page(request, matches.filter(standing=standing) if standing else matches, _PAGE)
    context = {
        "case": case,
        "form": form,
        "ticked": request.POST.getlist("ticked"),
        "has_second_scan": has_second_scan,
        "scan": "second" if is_second_scan else "first",
        "standing": standing,
        "standings": [(each, counts[each]) for each in Standing if each in counts],
        "page": page,
        "rows": [
            (
                match,
                match.file and names.run_of_file(match.file),
                _spots(secret, match.spots) if secret else [],
            )
            for match in page
        ],
        "values": secret and _values(secret, matches),
    }
    return render(request, "erasures/rows.html", context, status=status_of(form))


def _spots(secret: Secret, numbers: str) -> list[Spot]:
    """A scan under way may have found a spot since the secret was read."""
    return [secret.spots[number] for number in map(int, numbers.split()) if number < len(secret.spots)]


def _values(secret: Secret, matches: QuerySet[Match]) -> list[dict[str, Any]]:
    """Each value, with the rows that have it in each column and property."""
    counts: Counter[Spot] = Counter()
    for numbers, count in matches.values_list("spots").annotate(Count("pk")).order_by():
        counts.update(dict.fromkeys(_spots(secret, numbers), count))
    return [
        {"wanted": wanted, "spots": [each for each in counts.most_common() if each[0].value == number]}
        for number, wanted in enumerate(secret.wanted)
    ]
