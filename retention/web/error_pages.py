"""What a person sees when something is refused, missing or down.

The API gets JSON, and a region gets a short message in place of its content.
"""

import sys
from typing import Any, NamedTuple

from django.core.exceptions import DisallowedHost, ObjectDoesNotExist, RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from approvals.errors import Forbidden, Refusal
from retention.core.errors import ExpectedFailure, TooManyRefusals
from retention.core.retelling import retold
from retention.core.shares import Busy
from retention.store.errors import StoreError, StoreNotConfigured
from retention.web.preferences import console
from retention.web.regions import is_htmx
from retention.web.reloads import to_page_above, wants_page

RETRY_SECONDS = 5


class Problem(NamedTuple):
    status: int
    code: str
    title: str
    message: str
    advice: str = ""  # names a part of error.html
    retry_after: int = 0


def is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def refusal_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if isinstance(refusal, TooManyRefusals):
        title = _("Too many refused attempts")
        return _answer(request, Problem(429, refusal.code, title, str(refusal), "", refusal.retry_after))
    if isinstance(refusal, Forbidden):
        advice = "roles" if refusal.code == "missing_role" else ""
        return _answer(request, Problem(403, refusal.code, _("You may not do this"), str(refusal), advice))
    return _answer(
        request, Problem(409, refusal.code, _("This cannot be done now"), str(refusal), "moved_on")
    )


def bad_input_page(request: HttpRequest, message: str, field: str = "body") -> HttpResponse:
    if is_api(request):
        return JsonResponse({field: [message]}, status=400)
    return _answer(request, Problem(400, "bad_request", _("The console cannot read this"), message))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    # An exception's own text may quote the input, so it is never shown.
    if isinstance(exception, DisallowedHost):
        message = _("The console does not answer to this host name. Set its address in RETENTION_PUBLIC_URL.")
    elif isinstance(exception, RequestDataTooBig | TooManyFieldsSent):
        message = _("That is more than one form can carry. Send less at once, or use a filter.")
    else:
        message = _("Part of the address or the form is malformed. Start again from the menu.")
    return bad_input_page(request, message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal_page(request, Forbidden(_("This page is not open to you."), "forbidden"))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = _("Nothing was changed. Go back, reload the page and send the form again.")
    return _answer(request, Problem(403, "csrf_failed", _("This form is out of date"), message, "cookies"))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = _("There is nothing at this address. It may be mistyped, or what it named has been removed.")
    return _answer(request, Problem(404, "not_found", _("Not found"), message))


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        message = _("The console's own database cannot be used just now. Try again in a minute.")
        title = _("The console is unavailable")
        problem = Problem(503, "database_unavailable", title, message, "log", RETRY_SECONDS)
    else:
        message = _(
            "The console could not finish this. If you were making a change, check whether it was made."
        )
        problem = Problem(500, "server_error", _("Something went wrong"), message, "log")
    return _answer(request, problem, with_session=False)


def failure_page(request: HttpRequest, failure: ExpectedFailure) -> HttpResponse:
    if isinstance(failure, Busy):
        title, advice = _("This has to wait a moment"), "busy"
    elif isinstance(failure, StoreNotConfigured):
        title, advice = _("Connect a job store"), "connect"
    elif isinstance(failure, StoreError):
        title, advice = _("The job store cannot be used"), "store"
    else:
        title, advice = _("This is unavailable just now"), ""
    return _answer(request, Problem(503, failure.code, title, retold(str(failure)), advice, RETRY_SECONDS))


def _answer(request: HttpRequest, problem: Problem, *, with_session: bool = True) -> HttpResponse:
    """Without the session nothing touches the database, which may be what failed."""
    headers = {"Retry-After": str(problem.retry_after)} if problem.retry_after else {}
    if is_api(request):
        answer = {"detail": problem.message, "code": problem.code}
        return JsonResponse(answer, status=problem.status, headers=headers)
    context: dict[str, Any] = {**console(request), "problem": problem}
    if is_htmx(request):
        headers |= {"HX-Reswap": "innerHTML", "HX-Reselect": ".callout"}
        body = render_to_string("web/region_error.html", context)
    else:
        # A request that was turned away early has no user yet.
        known = request if with_session and hasattr(request, "user") else None
        context["signed_in"] = known is not None and known.user.is_authenticated
        context["retry"] = problem.status >= 500 and request.method == "GET"
        context["log_id"] = getattr(request, "log_ids", {}).get("request_id")
        body = render_to_string("error.html", context, known)
    response = HttpResponse(body, status=problem.status, headers=headers)
    add_never_cache_headers(response)
    return response


class ErrorPageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return refusal_page(request, error)
        if isinstance(error, ExpectedFailure):
            return failure_page(request, error)
        if isinstance(error, ObjectDoesNotExist):
            return not_found(request, error)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Django's 405 is blank. A browser meets it when it comes back to the address of an action."""
        if response.status_code != 405 or response.content:
            return response
        if wants_page(request):
            return to_page_above(request)
        message = _("Nothing was changed. Go back to the page and use its button again.")
        page = _answer(request, Problem(405, "method_not_allowed", _("This address is not a page"), message))
        page["Allow"] = response.get("Allow", "")
        return page
