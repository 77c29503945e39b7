from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def job(request: HttpRequest, **route: object) -> HttpResponse:
    return render(request, "purges/job.html", route)
