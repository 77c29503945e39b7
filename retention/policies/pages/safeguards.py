from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from retention.policies.models import Safeguards


def safeguards_page(request: HttpRequest) -> HttpResponse:
    return render(request, "base.html", {"safeguards": Safeguards.current()})
