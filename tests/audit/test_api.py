import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from retention.audit import search
from retention.audit.actions import Subject
from retention.audit.models import Entry
from tests.audit.history import START, note, write_history
from tests.support.people import api_of

ROUTES = ["/api/v1/audit/", "/api/v1/audit/export.csv", "/api/v1/audit/export.jsonl"]
LIST, CSV, JSONL = ROUTES
MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "audit-format.md"


@pytest.fixture
def api(auditor):
    return api_of(auditor)


def text_of(response):
    assert response.streaming
    return b"".join(response.streaming_content).decode("utf-8-sig")


def test_the_list_is_newest_first_and_its_next_link_keeps_the_filter(api):
    for _ in range(3):
        note(action=START)
        note()
    first = api.get(LIST, {"action": START.code, "limit": 2}).json()
    second = api.get(first["next"]).json()
    assert [entry["id"] for entry in first["results"] + second["results"]] == [5, 3, 1]
    assert second["next"] is None


@pytest.mark.parametrize("route", ROUTES)
def test_only_auditors(route, client, admin):
    assert client.get(route).status_code == 401
    assert api_of(admin).get(route).status_code == 403
    assert Entry.objects.get().outcome == "refused"


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("actr=admin", "actr"),
        ("actor=", "actor"),
        ("actor=%20", "actor"),
        ("actor=a&actor=b", "actor"),
        ("actor=a%00", "actor"),
        ("outcome=fine", "outcome"),
        ("after=yesterday", "after"),
        ("after=2026-13-01T00:00:00Z", "after"),
        ("before=0001-01-01T00:00:00%2B14:00", "before"),
        ("after=2026-02-01&before=2026-01-01", "before"),
        ("q=%25", "q"),
        ("q=" + "+".join("abcdefghijklmnopq"), "q"),
        ("cursor=abc", "cursor"),
        ("cursor=" + "9" * 30, "cursor"),
        ("limit=0", "limit"),
    ],
)
def test_a_bad_filter_is_refused_by_name(api, query, field):
    for route in ROUTES:
        response = api.get(f"{route}?{query}")
        assert (response.status_code, list(response.json())) == (400, [field])
    assert not Entry.objects.exists()


def test_times_may_have_any_offset(api):
    at = note().at
    assert len(api.get(LIST, {"after": at.isoformat()}).json()["results"]) == 1
    assert (
        api.get(LIST, {"before": at.astimezone(ZoneInfo("Asia/Kathmandu")).isoformat()}).json()["results"]
        == []
    )


def test_an_export_is_filtered_and_audited_before_it_is_read(api):
    write_history(3)
    response = api.get(CSV, {"q": "step 1"}, HTTP_ACCEPT="text/csv")
    own = Entry.objects.get(action="audit.export")
    assert (own.actor, own.details) == ("auditor", {"format": "csv", "filter": {"q": "step 1"}})
    note(reason="step 1, but later")
    assert [row["id"] for row in csv.DictReader(io.StringIO(text_of(response)))] == ["4", "2"]


def test_an_export_reads_the_history_a_piece_at_a_time(api, monkeypatch):
    monkeypatch.setattr(search, "_EXPORT_CHUNK", 2)
    write_history(4)
    assert [piece.count(b"\n") for piece in api.get(JSONL).streaming_content] == [2, 2, 1]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "a;=1", "a\n=1", 'a;"=1', "a,=1"]
)
def test_no_cell_starts_a_formula(api, text):
    note(subject=Subject("job", text, text, text), reason=text, details={text: text})
    content = text_of(api.get(CSV))
    for delimiter in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(content, newline=""), delimiter=delimiter) for cell in row
        ]
        assert [cell for cell in cells if re.match(r"\s*[=+\-@＝]", cell)] == []


def test_ordinary_text_reaches_the_spreadsheet_unchanged(api):
    text = 'Счёт, "mail" 😀\nsecond line; 1-2'
    note(reason=text, after={"keep": "30d"})
    row = list(csv.DictReader(io.StringIO(text_of(api.get(CSV)), newline="")))[1]
    assert (row["reason"], json.loads(row["after"]), row["before"]) == (text, {"keep": "30d"}, "")


def test_the_manuals_script_recomputes_the_chain_without_the_product(api, tmp_path):
    write_history(2)
    last = note(reason="😀 \u2028 \x00 \x7f", details={"rate": 0.25, "é": [None, True]})
    script = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    content = text_of(api.get(JSONL))

    def check(lines):
        return subprocess.run(
            [sys.executable, "-IS", "-c", script], input=lines, capture_output=True, text=True
        )

    assert f"3 {last.hash}" in check(content).stdout
    assert "entry 2" in check(content.replace("step 1", "step 7")).stderr
    lines = content.splitlines(keepends=True)
    assert check("".join(lines[:1] + lines[2:])).returncode == 1
    assert check("".join(lines[:-1])).returncode == 1
    assert check("").returncode == 1
