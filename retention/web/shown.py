"""What a page showed is what its button does.

A view names the facts that its page rests on with `@shows`, and its form carries them in `{% shown %}`.
When the form comes back, the first change that it makes is refused unless they still stand.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from functools import partial, wraps
from time import time
from typing import Any

from django.core import signing
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from retention.audit.recording import provided

FIELD = "shown"
# The job store's rows age all the time, so a count that nothing else binds is good only for a while.
COUNT_LASTS = timedelta(minutes=15)

View = Callable[..., HttpResponse]
Reader = Callable[..., Mapping[Any, Any]]


@dataclass(frozen=True)
class Snapshot:
    facts: dict[str, Any] = field(default_factory=dict)  # by label, as a person reads them
    initial: dict[str, Any] = field(default_factory=dict)  # an editor's values when it was opened
    # Facts are compared in the words that they were first put in, whatever the person has switched to since.
    language: str | None = field(default_factory=translation.get_language)
    time_zone: str = field(default_factory=timezone.get_current_timezone_name)
    good_until: float | None = None


@dataclass(frozen=True)
class Shown:
    now: Snapshot
    then: Snapshot | None = None  # of the page that was sent back
    facts_since: dict[str, Any] = field(default_factory=dict)  # today's, in that page's words

    @property
    def has_changed(self) -> bool:
        return self.then is not None and self.then.facts != self.facts_since

    @property
    def has_expired(self) -> bool:
        return self.then is not None and self.then.good_until is not None and self.then.good_until < time()

    @property
    def is_stale(self) -> bool:
        return self.has_changed or self.has_expired

    @property
    def was_edited_meanwhile(self) -> bool:
        return self.then is not None and self.has_changed and self.then.initial != self.now.initial

    def token(self, *, counted: bool) -> str:
        snapshot = replace(self.now, good_until=time() + COUNT_LASTS.total_seconds()) if counted else self.now
        return signing.dumps(asdict(snapshot), salt=__name__, compress=True)

    def with_typing(self, form: BaseForm) -> dict[str, Any]:
        """Initial values for showing an editor again: today's, except where the person changed a field."""
        form.initial = self.then.initial if self.then else self.now.initial
        return self.now.initial | {name: form[name].data for name in form.changed_data}


def shows(facts: Reader, *, initial: Reader | None = None) -> Callable[[View], View]:
    """Both readers take the view's arguments. They run under the console's lock, so not on the job store.

    A stale form makes the service raise Conflict, which `errors_on` puts on the form.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            read = partial(facts, request, *args, **kwargs)
            # Before the view reads anything, so that the page is never older than what it carries.
            values = dict(initial(request, *args, **kwargs)) if initial else {}
            now, then = Snapshot(_plain(read()), values), _sent_back(request)
            shown = Shown(now, then, _in_words_of(then, read) if then else {})
            request.shown = shown  # type: ignore[attr-defined]
            with provided(partial(_check, shown, read)):
                response = view(request, *args, **kwargs)
            if shown.is_stale and response.status_code == 200:
                response.status_code = 409
            return response

        checked.shows = facts  # type: ignore[attr-defined]
        return checked

    return decorate


def shown_of(request: HttpRequest) -> Shown:
    return request.shown  # type: ignore[attr-defined]


def _sent_back(request: HttpRequest) -> Snapshot | None:
    if FIELD not in request.POST:
        return None
    try:
        return Snapshot(**signing.loads(request.POST[FIELD], salt=__name__))
    except signing.BadSignature:
        return Snapshot(good_until=0)


def _check(shown: Shown, read: Callable[[], Mapping[Any, Any]]) -> None:
    if shown.then and (shown.is_stale or _in_words_of(shown.then, read) != shown.then.facts):
        raise Conflict(_("Nothing was done, because this page was out of date."), "page_out_of_date")


def _in_words_of(snapshot: Snapshot, read: Callable[[], Mapping[Any, Any]]) -> dict[str, Any]:
    with translation.override(snapshot.language), timezone.override(snapshot.time_zone):
        return _plain(read())


def _plain(facts: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(label): _plain_value(value) for label, value in facts.items()}


def _plain_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain_value(each) for each in value]
    return value if value is None or isinstance(value, int) else str(value)
