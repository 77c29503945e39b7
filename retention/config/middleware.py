"""What happens to a request before Django looks at it."""

import ipaddress
import logging
import re
import time
import uuid
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from retention.config.log_format import route_of
from retention.core import log_context

Handler = Callable[[HttpRequest], HttpResponse]
Address = ipaddress.IPv4Address | ipaddress.IPv6Address

logger = logging.getLogger("retention.http")

_POLLED = ("/healthz", "/readyz", "/metrics", "/static/")


def _address(text: str) -> Address | None:
    # Some proxies, Azure's among them, add the client's port.
    with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", text.strip())
    try:
        address = ipaddress.ip_address(with_port[1] or with_port[2] if with_port else text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_trusted(address: Address | None) -> bool:
    return address is not None and any(address in network for network in settings.RETENTION_TRUSTED_PROXIES)


def trusted_proxy(get_response: Handler) -> Handler:
    """Believe forwarding headers only from RETENTION_TRUSTED_PROXIES. Waitress alone knows no networks."""

    def handle(request: HttpRequest) -> HttpResponse:
        meta = request.META
        hops = meta.pop("HTTP_X_FORWARDED_FOR", "").split(",")
        scheme = meta.pop("HTTP_X_FORWARDED_PROTO", "").rpartition(",")[2].strip().lower()
        client = _address(meta.get("REMOTE_ADDR", ""))
        if _is_trusted(client):
            # From the right: whatever precedes the first untrusted hop is the client's own claim.
            while hops and _is_trusted(client) and (hop := _address(hops.pop())):
                client = hop
            meta["REMOTE_ADDR"] = str(client)
            if scheme in ("http", "https"):
                meta["wsgi.url_scheme"] = scheme
        else:
            meta.pop("HTTP_X_REQUEST_ID", None)
        return get_response(request)

    return handle


def _level(request: HttpRequest, status: int) -> int:
    if status >= 500:
        return logging.WARNING
    return logging.DEBUG if status < 400 and request.path.startswith(_POLLED) else logging.INFO


def request_log(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        request_id = given if re.fullmatch(r"[\w-]{8,64}", given, re.ASCII) else uuid.uuid4().hex
        started = time.monotonic()
        with log_context.bound(request=request_id):
            # Django logs some failures after the last middleware has returned.
            request.log_ids = log_context.current()  # type: ignore[attr-defined]
            response = get_response(request)
            logger.log(
                _level(request, response.status_code),
                "%s %s",
                request.method,
                route_of(request),
                extra={
                    "status": response.status_code,
                    "milliseconds": round((time.monotonic() - started) * 1000),
                    "address": request.META.get("REMOTE_ADDR", ""),
                },
            )
        response["X-Request-ID"] = request_id
        return response

    return handle
