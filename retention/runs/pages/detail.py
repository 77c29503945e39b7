from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from retention.runs.models import Run


def detail(request: HttpRequest, run_id: int) -> HttpResponse:
    return render(request, "runs/detail.html", {"run": Run.objects.get(pk=run_id)})
