"""What the pages whose changes can become requests have in common."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.models import Request, State
from approvals.review import Summary, summaries
from approvals.text import MAX_NOTE_LENGTH


def reason_field(help_text: Any, *, required: bool) -> forms.CharField:
    return forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=help_text,
        required=required,
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 2}),
        error_messages={
            "required": gettext_lazy("Say why, in a sentence that another person will understand.")
        },
    )


class ReasonForm(forms.Form):
    def __init__(self, request: HttpRequest, *, for_approver: bool) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        help_text = (
            _("The approver reads this, and the audit history keeps it.")
            if for_approver
            else _("The audit history keeps it.")
        )
        self.fields["reason"] = reason_field(help_text, required=for_approver)


def pending(kind: str, **terms: int) -> list[Summary]:
    """The requests of this kind that can still be approved, and whose terms have these values."""
    found = Request.objects.filter(kind=kind, state=State.PENDING, expires_at__gt=timezone.now())
    requests = found.select_related("requester").prefetch_related("decisions").order_by("pk")
    return summaries([each for each in requests if terms.items() <= each.terms.items()])


def to_request(request: HttpRequest, asked: Request) -> HttpResponse:
    messages.success(request, _("Nothing changes until this request is approved."))
    return redirect(asked)
