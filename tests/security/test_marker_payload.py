"""A marker in each job's texts, and in search text, shows only where a payload reader asked for it."""

import gzip
import io
import logging
import re
import zlib
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core import signing
from django.core.management import CommandError, call_command
from django.db import connection
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.module_loading import autodiscover_modules

from approvals.models import Request
from retention.accounts.models import Role
from retention.causes.models import Block, RootCause
from retention.config.log_format import JsonLines
from retention.holds.models import Hold
from retention.notifications.models import Message
from retention.purges.freezing import prepare
from retention.restores.services import start_restore
from retention.runs.models import Run
from retention.searches.models import Search
from retention.storage.errors import ExportError
from retention.worker.chores import CHORES
from retention.worker.queue import TaskFailed, perform
from tests.security.permissions import RULES
from tests.security.routes import WHY, ConsoleInUse, all_routes
from tests.support.causes import cause_id, index, trace
from tests.support.crawling import crawl, route_of
from tests.support.people import api_of, browser_of, person
from tests.support.reading import form_values, words
from tests.support.searches import one_turn
from tests.support.work import approve, approved_purge, finish, one_slice, set_safeguards

# Letters and digits, so that no escaping or encoding of an address changes it.
MARKER = "zq7marker4711"
MARKED = {"payload": f'{{"card": "{MARKER}"}}', "tags": f"user:{MARKER}", "error_details": f"{MARKER} failed"}
DOWNLOAD = "api:export-rows"
_FRAME = "\r\n   at Acme.Jobs.Charge.Run() in /src/Charge.cs:line 7"
# Wherever a message could be taken for the name of an exception.
MARKED_ERRORS = [
    trace(message=f"{MARKER} was refused."),
    trace(message=f"No account Acme.{MARKER}.CardException: here"),
    trace(message=f"Refused ---> {MARKER}"),
    trace(message=f"Refused ---> {MARKER}.example.com: no such host"),
    trace(message=f"Refused.\n{MARKER}.example.com: no such host"),
    trace(message=f"Refused\n   at {MARKER}.example.com today"),
    f"System.Exception: {MARKER}\r\n ---> System.IO.IOException: {MARKER}.txt{_FRAME}\r\n"
    f"   --- End of inner exception stack trace ---{_FRAME}",
    f"System.AggregateException: One or more errors occurred. ({MARKER})\r\n"
    f" ---> System.TimeoutException: {MARKER}{_FRAME}",
    f"FATAL: {MARKER} is invalid{_FRAME}",
    f"FATAL: Acme.{MARKER}.CardException: declined{_FRAME}",
    f"Retry lifetime expired. Last error: {trace(message=MARKER)}",
    f"Cancelled by {MARKER}",
    f"Acme.{MARKER}.CardException: with no stack",
    MARKER,
]


def quoting(error_class):
    def fail(*args, **kwargs):
        raise error_class(MARKED["payload"])

    return fail


def content_of(response):
    content = b"".join(response.streaming_content) if response.streaming else response.content
    return content.decode(errors="replace")


def unpacked(value):
    """A value, and what is inside it if it is compressed, or signed as a session, a cookie or a task is."""
    forms = [bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()]
    with suppress(ValueError):
        forms.append(signing.b64_decode(forms[0].partition(b":")[0].removeprefix(b".")))
    for form in forms[:]:
        with suppress(zlib.error):
            forms.append(zlib.decompress(form))
    return b" ".join(forms).decode(errors="replace")


def stored_in(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
        return " ".join(unpacked(value) for row in cursor.fetchall() for value in row)


class Watch(logging.Handler):
    """Gathers all that the console says, writes or sends, as seen by someone with every role."""

    def __init__(self, mailbox):
        super().__init__()
        self.setFormatter(JsonLines())
        self.mailbox, self.said = mailbox, []
        reader = person("everything", *Role.values)
        self.browser, self.api = browser_of(reader), api_of(reader)
        self.browser.raise_request_exception = self.api.raise_request_exception = False

    def emit(self, record):
        self.said.append(("the log", self.format(record)))

    def note(self, response):
        self.note_all_but_content(response)
        self.said.append((response.request["PATH_INFO"], content_of(response)))
        return response

    def note_all_but_content(self, response):
        cookies = [unpacked(cookie.value) for cookie in response.cookies.values()]
        around = [response.request["QUERY_STRING"], response.headers, cookies]
        self.said.append((response.request["PATH_INFO"], str(around)))
        return response

    def submit(self, address, **values):
        """Opens a form, and sends it as it stands."""
        sent = form_values(self.note(self.browser.get(address))) | values
        answer = self.note(self.browser.post(address.partition("?")[0], sent))
        assert answer.status_code == 302, words(answer)
        self.open(answer.url)

    def open(self, *addresses):
        for address in addresses:
            self.note((self.api if address.startswith("/api/") else self.browser).get(address, follow=True))

    def open_run(self, run):
        self.open(run.get_absolute_url(), f"/api/v1/runs/{run.pk}/", f"/api/v1/runs/{run.pk}/batches/")

    def command(self, *words):
        output = io.StringIO()
        try:
            call_command(*map(str, words), stdout=output, stderr=output)
        except CommandError as error:
            output.write(str(error))
        self.said.append((words[0], output.getvalue()))

    def leaks(self):
        """Lets the worker send its notifications, and then searches every table of the console too."""
        for name in CHORES:
            with suppress(TaskFailed):  # it has been logged
                perform(name)
        tables = [(table, stored_in(table)) for table in connection.introspection.table_names()]
        mail = [("mail", f"{message.subject}{message.body}") for message in self.mailbox]
        assert mail and "the log" in dict(self.said)
        return sorted({place for place, text in [*self.said, *tables, *mail] if MARKER in text.lower()})


@pytest.fixture
def watch(db, settings, mailoutbox, caplog):
    autodiscover_modules("chores")
    settings.RETENTION_MAIL_ENABLED = True
    for name in ("retention", "approvals"):
        caplog.set_level(logging.DEBUG, name)
    logging.root.addHandler(watching := Watch(mailoutbox))
    yield watching
    logging.root.removeHandler(watching)


@pytest.fixture(params=["queue", "postgres_queue"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def purge(operator, approver):
    def queue_one(queue):
        queue.add("dlq", id="job-1", **MARKED)
        return approved_purge(operator, approver)

    return queue_one


def test_no_route_shows_it_across_purge_export_and_restore(watch, queue, operator, approver, admin):
    console = ConsoleInUse(queue, operator, approver, admin, **MARKED)
    watch.open(*(request.get_absolute_url() for request in console.requests))
    for route in all_routes():
        if (route.name, "GET") in RULES and route.name != DOWNLOAD:
            watch.open(f"{console.address(route)}?{urlencode(console.input_for(route))}")

    approve(approver, console.purge)
    runs = [*Run.objects.exclude(pk=console.run.pk), start_restore(operator, console.run.pk, reason=WHY)]
    for run in runs:
        assert finish(run).state == "succeeded"
        watch.open_run(run)
    watch.open("/audit/", "/api/v1/audit/export.csv", "/notifications/", "/jobs/dlq/?id=job-3")
    watch.command("verify_export", console.run.pk)
    watch.command("cleanup")

    assert queue.rows("dlq")["job-3"]["Payload"] == MARKED["payload"]
    assert watch.leaks() == []


@pytest.mark.large
def test_causes_searches_and_what_is_done_with_them_never_show_it(
    watch, queue, viewer, approver, monkeypatch
):
    def search(table="dlq", **parts):
        answer = watch.note(watch.browser.post("/searches/new/", {"table": table, "text": MARKER, **parts}))
        assert answer.status_code == 302
        return Search.objects.latest("pk")

    def purge(query):
        watch.submit(f"{reverse('purges:new')}?{query}", reason=WHY)
        prepare((request := Request.objects.latest("pk")).pk)
        watch.open(request.get_absolute_url(), f"/api/v1/requests/{request.pk}/")
        return request

    timeout, fresh = (trace(f"Acme.{name}Exception", message=MARKER) for name in ("Timeout", "Fresh"))
    for error in [*MARKED_ERRORS, timeout, timeout]:
        queue.add("dlq", **MARKED | {"error_details": error})
    for name in ("held", "found"):
        queue.add("dlq", 2, queue=name, **MARKED)
    queue.add("archive", 3, payload=MARKED["payload"], tags=MARKED["tags"])
    index()
    queue.add("dlq", 2, age=timedelta(minutes=5), **MARKED | {"error_details": fresh})
    index()
    assert cause_id(fresh) in Message.objects.get(event="cause.news").body

    for cause in RootCause.objects.values_list("pk", flat=True):
        watch.open(f"/dlq/causes/{cause}/", f"/dlq/causes/{cause}/jobs/", f"/dlq/causes/{cause}/messages/")
        for client, prefix in ((watch.browser, ""), (watch.api, "/api/v1")):
            revealed = watch.note_all_but_content(client.post(f"{prefix}/dlq/causes/{cause}/reveal/"))
            assert MARKER in revealed.text and not re.search(rf'(href|action)="[^"]*{MARKER}', revealed.text)

    held, found = (one_turn(search(queues=name)) for name in ("held", "found"))
    monkeypatch.setattr("retention.searches.tasks.PAGE", 2)
    cancelled = one_turn(search(), seconds=0)
    watch.note(watch.browser.post(f"/searches/{cancelled.pk}/cancel/"))
    running = one_turn(search("archive"), seconds=0)
    refused = {"table": "dlq", "text": MARKER}
    assert watch.note(api_of(viewer).post("/api/v1/searches/", refused)).status_code == 403
    assert watch.note(watch.api.post("/api/v1/searches/", refused | {"text": MARKER * 99})).status_code == 400
    for each in (held, found, cancelled, running):
        watch.open(each.get_absolute_url(), f"/api/v1/searches/{each.pk}/", f"/searches/{each.pk}/ids.txt")
        watch.open(f"/api/v1/searches/{each.pk}/jobs/")

    watch.submit(f"/holds/new/?causes={cause_id(fresh)}", table="dlq", reason=WHY)
    watch.submit(f"/holds/new/?search={held.pk}", table="dlq", reason=WHY)
    for request in (purge(f"causes={cause_id(timeout)}"), purge(f"search={found.pk}")):
        watch.open_run(run := finish(Run.objects.get(request=approve(approver, request))))
        assert run.state == "succeeded"
    pending = purge("queues=mail")
    assert (Hold.objects.count(), queue.count("dlq")) == (2, len(MARKED_ERRORS) + 4)

    index()
    for key in queue.ids("dlq"):
        watch.open(f"/jobs/dlq/?id={key}", f"/api/v1/jobs/dlq/?id={key}")
    for name in ("dlq/", "dlq/causes/", "dlq/export.csv", "archive/export.csv", "audit/export.csv"):
        assert watch.note(watch.api.get(f"/api/v1/{name}")).status_code == 200
    visited = set()
    for client in (browser_of(viewer), watch.browser):
        for visit in crawl(client, "/", "/dlq/", pending.get_absolute_url()):
            visited.add(route_of(visit.address))
            watch.note(visit.answer)

    assert {"causes:detail", "jobs:dlq_csv", "jobs:archive_ids", "searches:detail", "audit:entry"} <= visited
    assert watch.leaks() == []
    states = Search.objects.order_by("pk").values_list("state", flat=True)
    assert list(states) == ["succeeded", "succeeded", "cancelled", "running"]


def test_the_watch_finds_it_in_a_label_a_search_a_packed_block_and_a_session(
    watch, queue, purge, monkeypatch
):
    purge(queue)
    # A message that imitates a whole frame does reach the label, as the manual warns.
    queue.add("dlq", error_details=trace(message=f"Refused\n   at Acme.{MARKER}.Run()"))
    queue.add("dlq", 50, type=MARKER * 3)
    index()
    monkeypatch.setattr("retention.searches.services.seal", str.encode)
    watch.api.post("/api/v1/searches/", {"table": "dlq", "text": MARKER})
    session = watch.browser.session
    session["text"] = MARKER
    session.save()
    watch.open("/api/v1/dlq/causes/")

    tables = {model._meta.db_table for model in (RootCause, Search, Block)}
    assert set(watch.leaks()) >= {*tables, "django_session", "/api/v1/dlq/causes/"}


def test_revealing_and_downloading_show_it_to_the_reader_alone(watch, queue, purge):
    run = finish(purge(queue))
    queue.add("dlq", id="job-2", **MARKED)

    page = watch.browser.post(reverse("jobs:job_reveal", args=["dlq"]), {"id": "job-2"})
    answer = watch.api.post(reverse("api:job_reveal", args=["dlq"]), {"id": "job-2"})
    download = watch.api.get(reverse(DOWNLOAD, args=[run.pk]))

    rows = gzip.decompress(b"".join(download.streaming_content)).decode()
    assert [text.count(MARKER) for text in (page.text, answer.text, rows)] == [3, 3, 3]
    assert not re.search(rf"<[^>]*{MARKER}|<title>[^<]*{MARKER}", page.text)  # in no link or other attribute
    for response in (page, answer, download):
        assert MARKER not in str(response.headers) and "no-store" in response["Cache-Control"]
    watch.open("/jobs/dlq/?id=job-2", "/api/v1/jobs/dlq/?id=job-2", "/audit/")
    assert watch.leaks() == []


def test_with_payloads_not_sensitive_it_shows_only_on_the_jobs_page(watch, queue, operator, approver, purge):
    set_safeguards(operator, approver, sensitive_payloads=False)
    run = purge(queue)
    watch.open("/dlq/rows/", "/jobs/dlq/?id=job-1", run.request.get_absolute_url())
    watch.open_run(finish(run))

    assert watch.leaks() == ["/jobs/dlq/"]


def refuse(queue, event, row):
    """A trigger whose error quotes the payload, as a violated constraint does."""
    table = queue.name("dlq")
    if queue.dialect == "sqlite":
        action = f"BEGIN SELECT RAISE(ABORT, '{MARKER}'); END"
    else:
        function, body = f"{queue.schema}.refuse()", f"""RAISE '%', {row}."Payload" """
        queue.execute(f"CREATE FUNCTION {function} RETURNS trigger AS $$BEGIN {body}; END$$ LANGUAGE plpgsql")
        action = f"EXECUTE FUNCTION {function}"
    queue.execute(f"CREATE TRIGGER refuse BEFORE {event} ON {table} FOR EACH ROW {action}")


@pytest.mark.parametrize(("event", "row"), [("DELETE", "OLD"), ("INSERT", "NEW")])
def test_a_job_store_error_that_quotes_the_row(watch, store, operator, purge, event, row):
    run = purge(store)
    if event == "INSERT":
        run = start_restore(operator, finish(run).pk, reason=WHY)
    refuse(store, event, row)

    run = one_slice(run)
    watch.open_run(run)

    assert run.cause and run.state != "succeeded"
    assert watch.leaks() == []


def test_a_payload_that_is_not_valid_text(watch, queue, operator, approver):
    queue.add("dlq", id="job-1", **MARKED)
    spoil = f'UPDATE {queue.name("dlq")} SET "Payload" = CAST(? AS TEXT)'
    queue.execute(spoil, MARKER.encode() + b"\xff\xfe")

    watch.open("/jobs/dlq/?id=job-1", "/api/v1/jobs/dlq/?id=job-1")
    watch.open_run(finish(approved_purge(operator, approver)))

    assert watch.leaks() == []


def test_an_export_that_is_replaced_by_the_rows_in_plain_text(watch, queue, operator, purge, export_folder):
    run = finish(purge(queue))
    [file] = export_folder.rglob("*.age")
    file.unlink()
    file.write_text(MARKED["payload"])

    restore = finish(start_restore(operator, run.pk, reason=WHY))
    watch.command("verify_export", run.pk)
    watch.open_run(restore)
    watch.open(f"/exports/{run.pk}/", f"/api/v1/exports/{run.pk}/files/")
    with suppress(ExportError):  # a download that has begun can only break off
        watch.open(reverse(DOWNLOAD, args=[run.pk]))

    assert restore.state == "incomplete"
    assert watch.leaks() == []


def test_an_export_that_cannot_be_written(watch, queue, purge, export_folder):
    run = purge(queue)
    export_folder.mkdir(exist_ok=True)
    (export_folder / f"run-{run.pk}").write_text("not a folder")

    watch.open_run(run := finish(run))

    assert (run.state, queue.count("dlq")) == ("failed", 1)
    assert watch.leaks() == []


@pytest.mark.parametrize("error_class", [ValueError, KeyError, RuntimeError])
def test_a_bug_whose_message_quotes_the_row(watch, queue, purge, monkeypatch, error_class):
    run = purge(queue)
    monkeypatch.setattr("retention.runs.engine.listed.write_batch", quoting(error_class))
    monkeypatch.setattr("retention.jobs.services.Job", quoting(error_class))

    watch.open_run(run := finish(run))
    page = watch.note(watch.browser.post(reverse("jobs:job_reveal", args=["dlq"]), {"id": "job-1"}))
    answer = watch.note(watch.api.post(reverse("api:job_reveal", args=["dlq"]), {"id": "job-1"}))

    assert (run.state, page.status_code, answer.status_code) == ("failed", 500, 500)
    assert any(error_class.__name__ in text for place, text in watch.said if place == "the log")
    assert watch.leaks() == []
