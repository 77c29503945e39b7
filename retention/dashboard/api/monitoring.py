"""The routes that load balancers and Prometheus call."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from retention.dashboard.health import readiness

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
