import re

from approvals.models import Request
from tests.support.people import browser_of


def digest_on(response):
    return re.search(r'name="digest" value="(\w+)"', response.text)[1]


def press(actor, request, button, **fields):
    return browser_of(actor).post(f"{request.get_absolute_url()}{button}/", fields)


def state_of(request):
    return Request.objects.get(pk=request.pk).state


def carried_by(response):
    """What the page's form sends back by itself."""
    return dict(re.findall(r'name="(digest|shown|most_unapproved)" value="([^"]+)"', response.text))
