from django.template import Context, Library

from approvals.models import Request
from retention.erasures.models import Erasure
from retention.erasures.review import Review
from retention.web.access import actor_of
from retention.web.shown import Shown, Snapshot

register = Library()


@register.simple_tag(takes_context=True)
def erasure_review(context: Context, asked: Request) -> Review:
    """For a request's page, where a kind's own context cannot depend on who looks."""
    return Review(actor_of(context["request"]), Erasure.objects.select_related("request").get(pk=asked.pk))


@register.filter
def reminder_shown(case: Review) -> str:
    """What `{% shown %}` would carry. The reminder is also on a page whose view shows other facts."""
    return Shown(Snapshot(case.reminder_facts)).token(counted=False)
