from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from retention.runs.models import Pacing


def pacing(request: HttpRequest) -> HttpResponse:
    return render(request, "runs/pacing.html", {"pacing": Pacing.current()})
