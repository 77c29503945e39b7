from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def dlq(request: HttpRequest, **route: object) -> HttpResponse:
    return render(request, "purges/dlq.html", route)
