from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_http_methods, require_safe

from approvals.canonical import digest_of
from retention.accounts.models import Role
from retention.filters.id_lists import IdList
from retention.filters.validation import MAX_IDS
from retention.filters.views import taken_by_cause, taken_from_search, takes_ids
from retention.holds import services
from retention.holds.checking import check_hold, untidy_values
from retention.holds.counting import FIRST_COUNT_SECONDS, contents_of, with_first_count
from retention.holds.coverage import filters_of
from retention.holds.ending import ending_soon
from retention.holds.forms import HoldForm, initial_values
from retention.holds.models import Hold
from retention.requests.forms import ReasonForm
from retention.requests.review import pending
from retention.requests.views import to_request
from retention.runs.services import taking_effect
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.tables import Table
from retention.web.access import actor_of, requires
from retention.web.components.figures import number
from retention.web.counting import store_for_page
from retention.web.forms import errors_on, status_of
from retention.web.paging import keyset_page
from retention.web.regions import is_htmx, reload_page, render_region
from retention.web.shown import shows


def _state_of(hold: Hold, not_yet_safe: set[int]) -> tuple[str, str]:
    """A state that `state_badge` has a tone for, and its label."""
    if hold.ended_at:
        return "ended", _("Released") if hold.released_at else _("Lapsed")
    return ("waiting", _("Taking effect")) if hold.pk in not_yet_safe else ("active", _("In force"))


@require_safe
def hold_list(request: HttpRequest) -> HttpResponse:
    ended = request.GET.get("show") == "ended"
    in_force = Hold.objects.in_force()
    shown = Hold.objects.exclude(pk__in=in_force.values("pk")) if ended else in_force
    page = keyset_page(request, shown.select_related("placed_by"))
    not_yet_safe = taking_effect(page)
    context = {
        "ended": ended,
        "page": page,
        "rows": [(hold, *_state_of(hold, not_yet_safe)) for hold in page],
        "in_force": in_force.count(),
        "being_released": {
            services.ReleaseTerms.read(each.request.terms).hold for each in pending("hold_release")
        },
    }
    return render(request, "holds/list.html", context)


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@takes_ids
def new_hold(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _opened(request)
    form = HoldForm(request.POST, request.FILES)
    if form.is_valid():
        with errors_on(form), form.errors_by_part():
            return _warn_or_place(request, form)
    form.ask_for_file_again()
    return render(request, "holds/new.html", {"form": form}, status=status_of(form))


def _opened(request: HttpRequest) -> HttpResponse:
    initial = initial_values(request.GET)
    if taken := taken_from_search(request) or taken_by_cause(request.GET):
        if taken.chosen:  # its other parts have chosen the ids
            initial = {name: initial[name] for name in ("younger_than", "until")}
        initial |= {"table": taken.table, "ids": taken.ids, "all_queues": False}
    return render(request, "holds/new.html", {"form": HoldForm(initial=initial), "taken": taken})


def _warn_or_place(request: HttpRequest, form: HoldForm) -> HttpResponse:
    table, reason = Table(form.cleaned_data["table"]), form.cleaned_data["reason"]
    chosen = services.clean_hold(table, form.filter())
    younger_than, until = form.cleaned_data["younger_than"], form.cleaned_data["until"]
    digest = digest_of({"table": table.value, "filter": chosen.as_json(), "younger_than": younger_than})
    check, store_answers = None, True
    if request.POST.get("warned") != digest:
        try:
            with open_store(time_limit=FIRST_COUNT_SECONDS, wait=False) as store:
                check = check_hold(store, table, chosen, younger_than)
        except StoreError:
            store_answers = False
    if check and check.warnings:
        form.keep_uploaded_ids()
        return render(request, "holds/new.html", {"form": form, "check": check, "warned": digest}, status=409)
    hold = services.place_hold(
        actor_of(request),
        table=table,
        filter=form.filter(),
        reason=reason,
        younger_than=younger_than or None,
        until=until,
    )
    hold = with_first_count(hold) if store_answers else hold
    said = _what_was_read(hold, form.id_list)
    if not store_answers:
        said.append(
            _("The job store did not answer in time, so check later that it matches the rows you mean.")
        )
    is_whole = hold.covered_rows and hold.covered_rows >= hold.id_count
    messages.add_message(request, messages.SUCCESS if is_whole else messages.WARNING, " ".join(said))
    return redirect(hold)


def _what_was_read(hold: Hold, id_list: IdList | None) -> list[str]:
    sentences = [_("The hold is placed.")]
    if id_list:
        given = len(id_list.ids)
        read = ngettext("%(count)s id was read.", "%(count)s ids were read.", given)
        sentences.append(read % {"count": number(given)})
        if (twice := hold.id_count - given) > 0:
            both = ngettext(
                "%(count)s is held both as written and without the marks round it.",
                "%(count)s are held both as written and without the marks round them.",
                twice,
            )
            sentences.append(both % {"count": number(twice)})
        if repeats := id_list.repeats:
            left_out = ngettext("%(count)s repeat was left out.", "%(count)s repeats were left out.", repeats)
            sentences.append(left_out % {"count": number(repeats)})
        if hold.covered_rows is not None:
            count = max(given - hold.covered_rows, 0)
            unmatched = ngettext("%(count)s id matches no row.", "%(count)s ids match no row.", count)
            sentences.append(unmatched % {"count": number(count)} if count else _("Every id matches a row."))
    return sentences


@require_safe
def hold_detail(request: HttpRequest, pk: int) -> HttpResponse:
    hold = Hold.objects.select_related("placed_by").get(pk=pk)
    state, label = _state_of(hold, taking_effect([hold]))
    context = {
        "hold": hold,
        "filter": services.filter_summary(hold),
        "state": state,
        "not_covered": [] if hold.ended_at else untidy_values(hold),
        "state_label": label,
        "ends_soon": ending_soon().filter(pk=pk).exists(),
        "pending": pending("hold_release", hold=pk),
        # Only a restore makes a longer list, which is left to the worker's daily count.
        "is_countable": hold.id_count <= MAX_IDS,
    }
    return render(request, "holds/detail.html", context)


@require_safe
def hold_effect(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled while the hold is taking effect. When that ends, the whole page is different."""
    hold = Hold.objects.get(pk=pk)
    if not is_htmx(request):
        return redirect(hold)
    return HttpResponse(status=204) if taking_effect([hold]) else reload_page()


@require_safe
def hold_rows(request: HttpRequest, pk: int) -> HttpResponse:
    hold = Hold.objects.get(pk=pk, id_count__lte=MAX_IDS)
    with store_for_page() as store:
        context = {"hold": hold, "contents": contents_of(store, hold)}
    return render_region(request, "holds/rows.html", context, title=_("Rows that it covers"))


@require_safe
def hold_ids(request: HttpRequest, pk: int) -> HttpResponseBase:
    hold = Hold.objects.get(pk=pk, id_count__gt=0)
    return StreamingHttpResponse(
        ("".join(f"{key}\n" for key in part.ids) for part in filters_of(hold)),
        content_type="text/plain; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="hold-{pk}-ids.txt"'},
    )


def _facts(_request: HttpRequest, pk: int) -> dict[str, Any]:
    """A restore that is still going adds ids to its hold."""
    return {_("Ids given"): Hold.objects.get(pk=pk).id_count}


@requires(Role.OPERATOR)
@require_http_methods(["GET", "HEAD", "POST"])
@shows(_facts)
def release(request: HttpRequest, pk: int) -> HttpResponse:
    hold = Hold.objects.get(pk=pk)
    if hold.ended_at and request.method != "POST":
        return redirect(hold)
    form = ReasonForm(request, for_approver=True)
    if form.is_valid():
        with errors_on(form):
            return to_request(request, services.request_release(actor_of(request), pk, **form.cleaned_data))
    context = {
        "hold": hold,
        "filter": services.filter_summary(hold),
        "form": form,
        "pending": pending("hold_release", hold=pk),
    }
    return render(request, "holds/release.html", context, status=status_of(form))
