from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from retention.policies.models import Hold


def hold_list(request: HttpRequest) -> HttpResponse:
    return render(request, "base.html", {"holds": Hold.objects.all()})


def hold_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "base.html", {"hold": Hold.objects.get(pk=pk)})
