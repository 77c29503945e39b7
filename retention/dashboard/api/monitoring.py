"""The routes that load balancers and Prometheus call."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from retention.dashboard.health import readiness
from retention.dashboard.metrics import ConsoleCollector

Handler = Callable[[HttpRequest], HttpResponse]


def answer_probes_first(get_response: Handler) -> Handler:
    """Probes come by IP address and plain HTTP, so they skip the host check, the redirect and sessions."""

    def handle(request: HttpRequest) -> HttpResponse:
        if request.path_info not in ("/healthz", "/readyz", "/metrics"):
            return get_response(request)
        request.resolver_match = resolve(request.path_info)
        return request.resolver_match.func(request)

    return handle


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    # Anyone may ask, so the answer says which part is down and never why.
    parts = readiness()
    ready = all(parts.values())
    return JsonResponse({"status": "ok" if ready else "unavailable", **parts}, status=200 if ready else 503)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.RETENTION_METRICS_TOKEN:
        return _problem(401, "metrics_off", "Metrics are off until RETENTION_METRICS_TOKEN is set.")
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token, settings.RETENTION_METRICS_TOKEN):
        return _problem(401, "not_authenticated", "Send RETENTION_METRICS_TOKEN as a bearer token.")
    try:
        return HttpResponse(generate_latest(ConsoleCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
    except Error:
        return _problem(503, "unavailable", "The console database cannot be reached.")


def _problem(status: int, code: str, detail: str) -> HttpResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"detail": detail, "code": code}, status=status, headers=headers)
