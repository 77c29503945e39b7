"""Starting a search, ending it, and using what it found. Only a payload reader may do any of it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from approvals.text import is_storable
from retention.accounts.models import Role
from retention.accounts.roles import require
from retention.audit.actions import CANCEL_SEARCH, SEARCH_END_ACTIONS, START_SEARCH, Subject
from retention.audit.models import Outcome
from retention.audit.recording import change, record, refusals
from retention.core.actors import WORKER, Actor
from retention.core.errors import Conflict, invalid
from retention.filters.meaning import as_meant, in_store
from retention.filters.validation import abridged, clean_filter
from retention.keys.secrets import seal
from retention.runs.models import RunState
from retention.searches.matching import telling_length
from retention.searches.models import SEARCHABLE, Match, Obstacle, Search, SearchQuerySet
from retention.store.filters import Filter
from retention.store.pin import is_pinned, pinned
from retention.store.tables import Table
from retention.worker.queue import Task, enqueue

SHORTEST_TEXT, LONGEST_TEXT = 3, 1000
MOST_ACTIVE = 20  # they share one worker, so more would only make each slower


@sensitive_variables()
def start_search(actor: Actor, *, table: str, text: str, filter: object = None) -> Search:
    with refusals(actor, START_SEARCH, Subject("search")):
        require(actor, Role.PAYLOAD_READER)
        if table not in SEARCHABLE:
            raise invalid("table", _("Choose dlq or archive."))
        _check_text(text)
        chosen = _clean_filter(filter, Table(table))
        with change(actor, START_SEARCH, Subject("search")):
            require(actor, Role.PAYLOAD_READER)
            if Search.objects.active().count() >= MOST_ACTIVE:
                message = _("%(count)d searches are unfinished already. Wait for one to end, or cancel one.")
                raise Conflict(message % {"count": MOST_ACTIVE}, "too_many_searches")
            search = Search.objects.create(
                table=table,
                filter=chosen.as_json(),
                filter_summary=abridged(chosen),
                sealed_text=seal(text),
                store=asdict(identity) if (identity := pinned()) else {},
                started_by=actor.user,
                nudged_at=timezone.now(),
            )
            record(actor, START_SEARCH, search.subject, after={"table": table, "filter": abridged(chosen)})
            enqueue(Task.SEARCH)
    return search


def _check_text(text: object) -> None:
    """A refusal goes into the audit history, so it says nothing of the text, not even its length."""
    if not isinstance(text, str) or not text.strip():
        raise invalid("text", _("Write the text to look for."))
    if len(text) > LONGEST_TEXT:
        raise invalid("text", _("Write at most %(limit)d characters.") % {"limit": LONGEST_TEXT})
    if not is_storable(text):
        raise invalid("text", _("Remove the control characters."))
    if telling_length(text.strip()) < SHORTEST_TEXT:
        message = _("Write at least %(limit)d characters. Fewer would match nearly every job.")
        raise invalid("text", message % {"limit": SHORTEST_TEXT})


def _clean_filter(data: object, table: Table) -> Filter:
    """A search only looks, so naming no queue means all of them."""
    if data is None:
        return Filter()
    if isinstance(data, Mapping):
        data = {"all_queues": "queues" not in data, **data}
    return as_meant(clean_filter(data, table, by_cause=True), in_store(table))


def searches_for(actor: Actor) -> SearchQuerySet:
    require(actor, Role.PAYLOAD_READER)
    kept = Search.objects.exclude(pk__in=Search.objects.expired(timezone.now()).values("pk"))
    return kept.select_related("started_by").defer("filter", "sealed_text")


def cancel_search(actor: Actor, search_id: int) -> Search:
    """It ends at once. A page that the worker is reading is thrown away."""
    with change(actor, CANCEL_SEARCH, Subject("search", search_id)):
        if not searches_for(actor).get(pk=search_id).is_active:
            raise Conflict(_("This search has ended already."), "not_active")
        search = _close(search_id, RunState.CANCELLED)
        record(actor, CANCEL_SEARCH, search.subject, details=_totals(search))
    return search


def end_search(search_id: int, state: RunState, cause: Obstacle | None = None, detail: str = "") -> None:
    """For the worker, under the console's lock, while the search is active."""
    search = _close(search_id, state, cause=cause or "", detail=detail)
    record(
        WORKER,
        SEARCH_END_ACTIONS[state],
        search.subject,
        details=_totals(search),
        reason=f"{cause.label} {detail}".strip() if cause else "",
        outcome=Outcome.FAILED if cause else Outcome.OK,
    )


def _close(search_id: int, state: RunState, *, cause: str = "", detail: str = "") -> Search:
    Search.objects.filter(pk=search_id).update(
        state=state, cause=cause, cause_detail=detail, finished_at=timezone.now(), sealed_text=None
    )
    return Search.objects.defer("filter").get(pk=search_id)


def _totals(search: Search) -> dict[str, Any]:
    return {"rows_read": search.rows_read, "row_count": search.row_count, "skipped": search.rows_unsearched}


def is_for_this_store(search: Search) -> bool:
    return not search.store or is_pinned(search.store)


def matches_of(search: Search) -> QuerySet[Match]:
    """So far. In another job store, the same ids could be other jobs."""
    if not is_for_this_store(search):
        raise Conflict(_("This search was made in another job store. Search again."), "different_store")
    return search.matches.all()


def found_ids(actor: Actor, search_id: int) -> tuple[Table, list[str]]:
    """For a hold or a purge, oldest first. Never empty, since a filter with no ids would mean every row."""
    search = searches_for(actor).get(pk=search_id)
    if search.is_active:
        raise Conflict(_("This search has not ended yet. Wait for it, or cancel it."), "search_active")
    if not (ids := list(matches_of(search).order_by("pk").values_list("key", flat=True))):
        raise Conflict(_("This search found no jobs."), "nothing_found")
    return Table(search.table), ids
