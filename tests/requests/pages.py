import re

from approvals.models import Request
from tests.support.people import browser_of


def digest_on(response):
    return re.search(r'name="digest" value="(\w+)"', response.text)[1]


def press(actor, request, button, **fields):
    return browser_of(actor).post(f"{request.get_absolute_url()}{button}/", fields)


def state_of(request):
    return Request.objects.get(pk=request.pk).state
