"""What a person sees when something is refused, missing or down."""

from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from retention.core.errors import Forbidden, Refusal
from retention.core.failures import ExpectedFailure


def _page(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message, "code": code}, status=status)
    return render(request, "error.html", {"message": message}, status=status)


def refusal_page(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return _page(request, 403 if isinstance(refusal, Forbidden) else 409, refusal.code, str(refusal))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 400, "bad_request", "Bad request.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 403, "forbidden", "Forbidden.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 404, "not_found", "Not found.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _page(request, 500, "server_error", "Server error.")


class ErrorPageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return refusal_page(request, error)
        if isinstance(error, ExpectedFailure):
            return _page(request, 503, error.code, str(error))
        if isinstance(error, ObjectDoesNotExist):
            return not_found(request, error)
        return None
