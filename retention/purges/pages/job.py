"""One job. Ids are chosen freely by the queue's callers, so the id travels as a parameter."""

from collections.abc import Callable

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from retention.accounts.models import Role
from retention.core.actors import Actor
from retention.policies.coverage import Coverage
from retention.purges.pages.filter_forms import can_be_named, filter_query
from retention.purges.payloads import MOST_CHARACTERS, Job, NoSuchJob, read_job, reveal_job
from retention.store.filters import Filter
from retention.web.access import actor_of, requires
from retention.web.error_pages import bad_input_page

_LABELS = {"ErrorDetails": _("Error"), "Payload": _("Payload"), "Tags": _("Tags")}


@require_safe
@never_cache
def job(request: HttpRequest, table: str) -> HttpResponse:
    return _show(request, read_job, table, request.GET.get("id", ""))


@requires(Role.PAYLOAD_READER)
@require_POST
@never_cache
def reveal(request: HttpRequest, table: str) -> HttpResponse:
    """Answers with the page itself. After a redirect, the text could be fetched again with no audit entry."""
    return _show(request, reveal_job, table, request.POST.get("id", ""))


def _show(request: HttpRequest, read: Callable[[Actor, str, str], Job], table: str, key: str) -> HttpResponse:
    try:
        found = read(actor_of(request), table, key)
    except NoSuchJob:
        return render(request, "purges/job_gone.html", {"key": key}, status=404)
    except ValidationError as error:
        return bad_input_page(request, error.messages[0])
    row, texts = found.detail.row, found.detail.sensitive
    context = {
        "job": found,
        "row": row,
        "columns": found.detail.fields,
        "texts": [(label, texts[column]) for column, label in _LABELS.items() if column in texts],
        "most_characters": MOST_CHARACTERS,
        "was_revealed": read is reveal_job,
        "is_held": bool(Coverage.of(table).held_keys([row])),
        "query": filter_query(Filter(ids=(row.key,))) if can_be_named(row.key) else "",
    }
    return render(request, "purges/job.html", context)
