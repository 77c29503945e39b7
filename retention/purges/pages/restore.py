from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def restore(request: HttpRequest, **route: object) -> HttpResponse:
    return render(request, "purges/restore.html", route)
