from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def new_purge(request: HttpRequest, **route: object) -> HttpResponse:
    return render(request, "purges/new_purge.html", route)
