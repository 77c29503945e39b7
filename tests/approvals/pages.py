import html
import re

from approvals.models import Request
from tests.support.people import browser_of


def text_of(response):
    """What a person reads in the page's main part."""
    main = response.text.partition("<main")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def look(actor, request):
    response = browser_of(actor).get(request.get_absolute_url())
    assert response.status_code == 200
    return response


def digest_on(response):
    return re.search(r'name="digest" value="(\w+)"', response.text)[1]


def press(actor, request, button, **fields):
    return browser_of(actor).post(f"{request.get_absolute_url()}{button}/", fields)


def state_of(request):
    return Request.objects.get(pk=request.pk).state
