"""The routes that load balancers and Prometheus call."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from retention.core import shares
from retention.core.errors import ExpectedFailure
from retention.dashboard.metrics import ConsoleCollector
from retention.store.connection import open_store
from retention.worker.health import is_alive

logger = logging.getLogger(__name__)

_STORE_SECONDS = 3

Handler = Callable[[HttpRequest], HttpResponse]


class _StoreCheck:
    """All probes share one check, on a thread of its own, so that none waits longer than the limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._due = 0.0
        self._answered = False

    def answers(self) -> bool:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._due = time.monotonic() + _STORE_SECONDS
                self._thread = threading.Thread(target=self._check, daemon=True)
                self._thread.start()
            thread, due = self._thread, self._due
        with shares.limited():
            try:
                shares.PROBES.take()
            except shares.Busy:
                return self._answered  # by the check before this one
            thread.join(due - time.monotonic())
        if thread.is_alive():
            self._answered = False
        return self._answered

    def _check(self) -> None:
        answered = False
        try:
            with open_store(time_limit=_STORE_SECONDS) as store:
                store.now()
            answered = True
        except ExpectedFailure as failure:
            logger.warning("The job store cannot be used: %s", failure)
        finally:
            self._answered = answered


_store = _StoreCheck()


def readiness() -> dict[str, bool]:
    try:
        console_database, worker = True, is_alive()
    except Error as error:
        logger.warning("The console database cannot be used: %s", str(error).strip().partition("\n")[0])
        console_database = worker = False
    return {"console_database": console_database, "job_store": _store.answers(), "worker": worker}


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
