"""What a request meets when every place for its kind of slow work is taken."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from approvals import decisions
from retention.audit.models import Entry
from retention.core import shares
from retention.exports import storage
from retention.holds.services import place_hold
from retention.store.connection import open_store
from tests.security.routes import ConsoleInUse
from tests.support.browser import check_page, see
from tests.support.exports import exported
from tests.support.installation import wait_for
from tests.support.people import api_of, browser_of, person


@contextmanager
def full(share):
    with ExitStack() as places, pytest.MonkeyPatch.context() as patch:
        patch.setattr(shares, "WAIT_SECONDS", 0.01)
        for _ in range(share.working):
            with shares.limited() as held:
                share.take()
                held.clear()
            places.callback(share.give_back)
        yield


@pytest.fixture(autouse=True)
def no_earlier_download(db, client):
    """A request ends the download that an earlier test left unread on this thread."""
    client.get("/nowhere/")


def test_a_place_goes_to_the_one_in_line_and_a_full_line_turns_the_next_away(db, monkeypatch):
    monkeypatch.setattr(shares, "WAIT_SECONDS", 60)
    share, leave = shares.Share(working=1, waiting=1, message="Busy"), threading.Event()

    def work():
        with shares.limited():
            share.take()
            leave.wait(60)

    with ThreadPoolExecutor() as pool:
        with shares.limited():
            share.take()
            share.take()
            in_line = pool.submit(work)
            wait_for(lambda: share._line, "the second to wait")
            assert isinstance(pool.submit(work).exception(30), shares.Busy)
        with shares.limited(), pytest.raises(shares.Busy):
            share.take(wait=False)
        leave.set()
        in_line.result()
    with shares.limited() as held:
        share.take(wait=False)
        assert held == [share]


def test_the_api_says_busy_and_when_to_come_back(queue, viewer):
    api = api_of(viewer)
    with full(shares.STORE):
        response = api.get("/api/v1/dlq/")

    assert (response.status_code, response.json()["code"], response["Retry-After"]) == (503, "busy", "5")
    assert api.get("/api/v1/dlq/").status_code == 200


def test_the_worker_and_commands_are_not_limited(db, queue):
    with full(shares.STORE), open_store() as store:
        assert store.now()


def test_a_request_that_fails_gives_its_place_back(queue, viewer, take_store_down):
    take_store_down()
    api = api_of(viewer)

    codes = {api.get("/api/v1/dlq/").json()["code"] for _ in range(shares.STORE.working + 1)}

    assert codes == {"store_unavailable"}


def test_a_hold_does_not_stand_in_line_for_its_first_count(queue, operator, monkeypatch):
    api, hold = api_of(operator), {"table": "dlq", "filter": {"queues": ["mail"]}, "reason": "Evidence"}
    with full(shares.STORE), monkeypatch.context() as patch:
        patch.setattr(threading.Event, "wait", lambda *_: pytest.fail("it waited"))
        response = api.post("/api/v1/holds/", hold)

    assert (response.status_code, response.json()["covered_rows"]) == (201, None)


@pytest.mark.parametrize("kind", range(5), ids=["purge", "policy", "safeguards", "release", "removal"])
def test_deciding_and_cancelling_ask_nothing_slow(
    queue, operator, approver, admin, kind, monkeypatch, django_capture_on_commit_callbacks
):
    console = ConsoleInUse(queue, operator, approver, admin)
    request, browser = console.requests[kind], browser_of(approver)
    address, form = request.get_absolute_url(), {"digest": decisions.digest(request), "confirmed": "on"}
    asked = []
    monkeypatch.setattr(shares.Share, "take", lambda share, **_: asked.append(share))

    with django_capture_on_commit_callbacks(execute=True):
        assert browser.get(address).status_code == 200
        assert browser.post(f"{address}approve/", form, follow=True).status_code == 200
        assert browser.post(f"/runs/{console.queued_run.pk}/cancel/", follow=True).status_code == 200

    request.refresh_from_db()
    console.queued_run.refresh_from_db()
    assert (request.state, console.queued_run.state, asked) == ("approved", "cancelled", [])


@pytest.mark.parametrize(
    "path", ["/api/v1/audit/export.csv", "/api/v1/exports/1/files.tar", "/holds/{hold}/ids.txt"]
)
def test_a_download_that_is_turned_away_is_not_recorded(path, operator):
    exported()
    hold = place_hold(operator, table="dlq", filter={"ids": ["job-1"]}, reason="Evidence")
    reader = person("reader", "auditor", "payload_reader")
    client = api_of(reader) if path.startswith("/api/") else browser_of(reader)
    entries = Entry.objects.count()
    with full(shares.DOWNLOADS):
        response = client.get(path.format(hold=hold.pk))

    assert (response.status_code, response["Retry-After"], Entry.objects.count()) == (503, "5", entries)
    for _ in range(shares.DOWNLOADS.working + 1):
        assert client.get(path.format(hold=hold.pk)).getvalue()


def test_the_export_storage_has_a_share(db):
    name = exported().name
    with full(shares.STORAGE), shares.limited(), pytest.raises(shares.Busy):
        storage.read(name)


def test_the_checkpoints_count_as_export_storage(auditor):
    with full(shares.STORAGE):
        assert browser_of(auditor).get("/audit/checkpoints/").status_code == 503


@pytest.mark.journey
def test_a_region_says_so_calmly_and_loads_by_itself_later(queue, page_of, operator):
    queue.add("dlq", 3, queue="mail")
    hold = place_hold(operator, table="dlq", filter={"all_queues": True}, reason="Evidence")
    page = page_of(operator)

    with full(shares.STORE):
        page.goto("/dlq/")
        see(page, "You can approve, cancel and place a hold as usual.")
        check_page(page)
        page.goto(hold.get_absolute_url())
        see(page, "This has to wait a moment")
        check_page(page)

    page.locator(".region").get_by_text("mail").first.wait_for()
    assert not page.get_by_text("This has to wait a moment").count()
