from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from retention.policies.models import Policy


def policy_list(request: HttpRequest) -> HttpResponse:
    return render(request, "base.html", {"policies": Policy.objects.all()})


def policy_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "base.html", {"policy": Policy.objects.get(pk=pk)})
