"""Every form that changes shared state checks that what its page showed still stands."""

from dataclasses import asdict
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest
from django.core import signing
from django.db import transaction
from django.urls import resolve

from retention.accounts.models import Role
from retention.audit.models import Entry, Outcome
from retention.web import shown
from tests.security.permissions import RULES
from tests.security.routes import ConsoleInUse, all_routes
from tests.support.people import browser_of, person

_UNCHECKED = {
    "It changes only the person's own session or account": """
        account_login account_logout mfa_authenticate web:preferences accounts:forgot_password accounts:link
        accounts:follow_link accounts:sso accounts:change_password accounts:change_email accounts:new_token
        accounts:add_totp accounts:confirm accounts:revoke_token accounts:remove_totp accounts:renew_codes
    """,
    "It only reads": """
        purges:preview restores:preview jobs:job_reveal exports:rows exports:files exports:verify
        audit:csv audit:jsonl audit:verify receipts:report_json receipts:report_csv causes:reveal
        searches:start erasures:reveal
    """,
    "It can only keep rows, or stop something": """
        holds:new policies:disable runs:pause runs:cancel runs:keep_window requests:reject requests:cancel
        accounts:withdraw searches:cancel erasures:cancel
    """,
    "It adds something new, and rests on nothing that was shown": """
        requests:comment accounts:invite accounts:resend notifications:test notifications:retry causes:note
        erasures:new erasures:again
    """,
    "It removes one named note, and notes are never edited": "causes:remove_note",
    "It puts back one named job from one named export, and never over another": "jobs:restore",
    "A run's terms never change, and the worker checks its authority for each batch": """
        runs:resume runs:ignore_window erasures:resume
    """,
}
UNCHECKED = {name for names in _UNCHECKED.values() for name in names.split()}


class Forms(HTMLParser):
    """Each form of a page that posts: its address, and the values of its inputs."""

    def __init__(self, response):
        super().__init__()
        self.found, self._path, self._values = [], response.wsgi_request.path, {}
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._values = {}
            if given.get("method") == "post":
                self.found.append((given.get("action") or self._path, self._values))
        elif tag == "input" and "name" in given and (given.get("type") != "radio" or "checked" in given):
            self._values[given["name"]] = given.get("value") or ""


@pytest.fixture
def forms(queue, operator, approver, admin):
    """A browser with every role, and the forms that it finds."""
    console = ConsoleInUse(queue, operator, approver, admin)
    actor = person("everything", *Role.values)
    browser, found = browser_of(actor), []
    for route in all_routes():
        if not route.is_api and (route.name, "GET") in RULES:
            found += _forms_at(browser, console.address(route, actor.user), console.input_for(route))
    return browser, found


def _forms_at(browser, address, query=None):
    page = browser.get(address, query)
    return Forms(page).found if page.status_code == 200 and not page.streaming else []


def _route_of(address):
    return resolve(urlsplit(address).path).view_name


def test_every_form_carries_what_its_page_showed_and_is_refused_once_that_has_changed(forms):
    browser, found = forms
    stale = signing.dumps(asdict(shown.Snapshot({"Something": "else"})), salt=shown.__name__)
    checked = [(address, values) for address, values in found if _route_of(address) not in UNCHECKED]

    assert len({_route_of(address) for address, _ in checked}) >= 10
    assert {_route_of(address) for address, values in checked if shown.FIELD not in values} == set()
    for address, values in checked:
        with transaction.atomic():
            done = Entry.objects.filter(outcome=Outcome.OK).count()
            page = browser.post(
                address, values | {shown.FIELD: stale, "reason": "A good reason"}, follow=True
            )
            assert "Changed while this page was open" in page.text, address
            assert Entry.objects.filter(outcome=Outcome.OK).count() == done, address
            transaction.set_rollback(True)


def test_every_address_that_takes_a_form_has_the_check_or_a_reason():
    """Some forms show only in states that the walk does not reach."""
    posted = {name for name, method in RULES if method == "POST" and not name.startswith("api:")}
    views = {route.name: route.view for route in all_routes()}

    assert {name for name in posted if not getattr(views[name], "shows", None)} == UNCHECKED
