"""The erasure, as a kind of request. It never goes without a second person."""

from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.kinds import Kind, register
from approvals.models import Request, State
from retention.erasures import stages
from retention.erasures.models import KIND, Erasure, Stage
from retention.erasures.services import check_comment
from retention.runs.models import RunState
from retention.store.pin import check_is_for_pinned_store


@register
class ErasureKind(Kind):
    name = KIND
    label = gettext_lazy("Erasure")
    further_requester_roles = ("payload_reader",)
    template = "erasures/request.html"

    def title(self, request: Request) -> str:
        return _("Erasure for case %(reference)s") % {"reference": request.terms["reference"]}

    def check_still_holds(self, request: Request) -> None:
        check_is_for_pinned_store(request)

    def check_comment(self, request: Request, actor: Any, text: str) -> None:
        check_comment(actor, Erasure.objects.select_related("request").get(pk=request.pk), text)

    def carry_out(self, request: Request, actor: Any) -> None:
        stages.start(Erasure.objects.get(pk=request.pk))

    def abandon(self, request: Request) -> None:
        erasure = Erasure.objects.select_for_update().get(pk=request.pk)
        state = RunState.FAILED if request.state == State.FAILED else RunState.CANCELLED
        erasure.write(stage=Stage.ENDED, state=state, problem=request.failure, finished_at=timezone.now())
        stages.close(erasure)

    def warnings(self, request: Request) -> list[str]:
        found = request.findings
        said = [_("No copy is kept: it cannot be undone"), _("Waives the minimum retention")]
        for number in found.get("broad_values", ()):
            words = _("Value %(number)d matches a great many rows (%(rows)s), perhaps of other people")
            said.append(words % {"number": number + 1, "rows": intcomma(found["rows_by_value"][number])})
        if count := found.get("unsearched"):
            words = ngettext(
                "%(count)s file or row could not be searched",
                "%(count)s files or rows could not be searched",
                count,
            )
            said.append(words % {"count": intcomma(count)})
        return said

    def destroys(self, request: Request) -> bool:
        return True

    def approve_label(self, request: Request) -> str:
        count = request.findings.get("row_count", 0)
        label = ngettext("Approve erasure of %(count)s row", "Approve erasure of %(count)s rows", count)
        return label % {"count": intcomma(count)}

    def confirmation(self, request: Request) -> str:
        return _("These rows are this person's. I know that no copy is kept, and that the minimum is waived.")

    def copy_url(self, request: Request) -> str:
        return f"{reverse('erasures:new')}?copy={request.pk}"
