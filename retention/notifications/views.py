from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.notifications import chat, services
from retention.notifications.delivery import KEPT_FOR
from retention.notifications.models import Delivery, Message
from retention.web.access import actor_of, requires
from retention.web.paging import keyset_page
from retention.web.regions import render_region
from retention.worker.health import is_alive


def _listing(request: HttpRequest) -> dict[str, Any]:
    return {
        "page": keyset_page(request, Message.objects.prefetch_related("deliveries")),
        "retrying": services.undelivered().filter(state=Delivery.State.WAITING).count(),
        "given_up": services.undelivered().filter(state=Delivery.State.FAILED).count(),
        "untried": Delivery.objects.filter(state=Delivery.State.WAITING, problem="").exists(),
        "worker_alive": is_alive(),
        "kept_days": KEPT_FOR.days,
    }


@requires(Role.ADMIN)
@require_safe
def outbox(request: HttpRequest) -> HttpResponse:
    context = _listing(request)
    if request.headers.get("HX-Request"):
        template = "notifications/messages.html"
        return render_region(request, template, context, title=_("Outbox"), stop=not context["untried"])
    context |= {
        "mail_server": settings.EMAIL_HOST if settings.RETENTION_MAIL_ENABLED else "",
        "mail_sender": settings.DEFAULT_FROM_EMAIL,
        "channels": [channel.label for channel in chat.channels()],
        "public_url": settings.RETENTION_PUBLIC_URL,
        "why_no_test": services.why_no_test(actor_of(request)),
    }
    return render(request, "notifications/outbox.html", context)


@requires(Role.ADMIN)
@require_POST
def send_test(request: HttpRequest) -> HttpResponse:
    services.send_test(actor_of(request))
    messages.success(request, _("A test message is in the outbox. It goes within a few seconds."))
    return redirect("notifications:list")


@requires(Role.ADMIN)
@require_POST
def retry(request: HttpRequest) -> HttpResponse:
    count = services.retry_undelivered(actor_of(request))
    text = ngettext(
        "%(count)d delivery is being tried again.", "%(count)d deliveries are being tried again.", count
    )
    messages.success(request, text % {"count": count})
    return redirect("notifications:list")
