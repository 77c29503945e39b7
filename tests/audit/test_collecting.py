"""The two ways by which a SIEM gets the history."""

import json

import pytest

from retention.audit.chain import document_of
from retention.audit.recording import serialized
from retention.config.log_format import JsonLines, TextLines
from tests.audit.history import note, write_history
from tests.support.people import api_of

AWKWARD = 'one\ntwo\r\x1b[2J\x85\u2028{"level": "error"} Ёлка'


@pytest.fixture
def logged(db, settings, caplog, django_capture_on_commit_callbacks):
    settings.RETENTION_LOG_AUDIT = True

    def lines(work):
        with django_capture_on_commit_callbacks(execute=True):
            work()
            assert not caplog.records, "before the commit"
        return caplog.records

    return lines


def test_an_entry_is_one_log_line_whatever_was_typed(logged):
    written = []
    [record] = logged(lambda: written.append(note(reason=AWKWARD, after={AWKWARD: AWKWARD})))
    [as_json], [as_text] = (style().format(record).splitlines() for style in (JsonLines, TextLines))
    assert json.loads(as_json)["audit"] == document_of(written[0])
    assert json.loads(as_text.partition(" audit=")[2]) == document_of(written[0])


def test_what_was_rolled_back_is_not_logged(logged):
    def undone():
        with pytest.raises(ZeroDivisionError), serialized():
            note().id / 0

    assert logged(undone) == []


def test_nothing_is_logged_unless_asked_for(logged, settings):
    settings.RETENTION_LOG_AUDIT = False
    assert logged(note) == []


def test_a_collector_gets_each_entry_once_while_more_arrive(auditor):
    api, seen = api_of(auditor), []
    write_history(5)
    for _ in range(3):
        url = f"/api/v1/audit/?limit=3&after_id={max(seen, default=0)}"
        while url:
            page = api.get(url).json()
            seen, url = seen + [entry["id"] for entry in page["results"]], page["next"]
            last = note()
    assert seen == list(range(1, last.id))
    assert api.get(f"/api/v1/audit/?after_id={last.id}").json() == {"results": [], "next": None}


@pytest.mark.parametrize("query", ["after_id=-1", "after_id=x", "after_id=", "after_id=1&cursor=5"])
def test_a_bad_place_is_refused_by_name(auditor, query):
    answer = api_of(auditor).get(f"/api/v1/audit/?{query}")
    assert (answer.status_code, "after_id" in answer.content.decode()) == (400, True)
