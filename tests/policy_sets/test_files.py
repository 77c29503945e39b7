"""Reading a policy file, and writing one."""

import json

import pytest
import yaml
from django.core.exceptions import ValidationError

from retention.policies.models import MOST_POLICIES
from retention.policy_sets.files import as_entry, as_yaml, read_file
from retention.policy_sets.services import plan_set
from retention.policy_sets.syntax import MOST_BYTES

AWKWARD = [
    "no",
    "007",
    "1.10",
    "1e3",
    "0o7",
    "true",
    "null",
    "NULL",
    "~",
    "2026-01-01",
    "12:30",
    "a: b",
    "a #b",
]
AWKWARD += ["*x", "<<", "y", "почта", "😀", "a\x85b", "a\u2028b", "a\nb", 'say "so"', "a\\b", "a\x7fb"]


@pytest.fixture
def entries(viewer):
    def read(text, as_json=False):
        content = text if isinstance(text, bytes) else text.encode()
        return [
            as_entry(each.after) for each in plan_set(viewer, read_file(content, as_json=as_json)).changes
        ]

    return read


@pytest.fixture
def errors(entries):
    def read(text, as_json=False):
        with pytest.raises(ValidationError) as refusal:
            entries(text, as_json)
        return refusal.value.messages

    return read


def test_a_file_as_people_write_it(entries):
    text = """\ufeff# Agreed in March
---
policies:
  - &usual
    table: archive   # succeeded jobs
    queue: no
    keep: 30 D
    schedule: 0 2 * * *
  - {<<: *usual, queue: 007, enabled: no}
  - {table: archive, queue: 1.10, type: null, keep: 7y, export: True}
  - {table: dlq, failure_reason: cancelled, keep: forever}
...
"""
    usual = {"table": "archive", "keep": "30d", "schedule": "0 2 * * *"}

    assert entries(text.replace("\n", "\r\n")) == [
        usual | {"queue": "007", "enabled": False},
        {"table": "archive", "queue": "1.10", "keep": "7y", "export": True},
        usual | {"queue": "no"},
        {"table": "dlq", "failure_reason": "Cancelled", "keep": "forever"},
    ]


def test_any_name_comes_back_as_it_was_written():
    document = {"policies": [{"queue": name} for name in AWKWARD]}
    forms = [(as_yaml(document), False), (json.dumps(document, indent="\t"), True)]

    assert yaml.safe_load(as_yaml(document)) == document
    for text, as_json in (*forms, (json.dumps(document, ensure_ascii=False), True)):
        read = read_file(text.encode(), as_json=as_json)
        assert [entry.values["queue"] for entry in read.entries] == AWKWARD


@pytest.mark.parametrize("name", ["export_keep", "schedule", "enabled"])
def test_a_field_that_a_template_left_empty_is_refused(errors, name):
    [found] = errors(f"policies:\n  - table: dlq\n    keep: 90d\n    {name}:\n")

    assert found.startswith(f"Line 4, entry 1, {name}: Write a value.")


def test_every_error_is_named_at_once_with_its_line_and_entry(errors):
    found = errors("""policies:
  - table: archive
    queue: Billing
    keep: 30
    kep: 30d
  - table: archive
    queue: "billing "
    keep: 40d
    keep: 50d
  - table: dlq
    failure_reason: Tired
    keep: 90d
  - table: archive
    queue:
    keep: 90d
  - {table: archive, queue: [a, b], keep: 90d}
  - archive
  - {table: archive}
  - {table: dlq, keep: 1h}
version: 2
""")

    assert [text.partition(": ")[0] for text in found] == [
        "Line 4, entry 1, keep",
        "Line 5, entry 1, kep",
        "Line 6, entry 2",
        "Line 9, entry 2, keep",
        "Line 11, entry 3, failure_reason",
        "Line 14, entry 4, queue",
        "Line 16, entry 5, queue",
        "Line 17, entry 6",
        "Line 18, entry 7, keep",
        "Line 19, entry 8, keep",
        "Line 20, version",
    ]
    assert "Entry 1, on line 2" in found[2] and "line 8" in found[3] and "Timeout" in found[4]


def test_json_has_lines_too_and_is_never_coerced(errors):
    text = """{"policies": [
      {"table": "archive", "type": "a \\" ] {", "queue": 7, "keep": "9d",
       "enabled": "false"},
      {"table": "archive", "keep": "9d",
       "keep": "1h"}]}"""

    assert [each.partition(": ")[0] for each in errors(text, as_json=True)] == [
        "Line 2, entry 1, queue",
        "Line 3, entry 1, enabled",
        "Line 5, entry 2, keep",
    ]


def test_what_is_no_policy_file_is_refused_in_a_sentence(errors):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    for text, expected in [
        *((text, "The file is empty") for text in ("", "\ufeff \r\n", "# nothing\n", "---\n")),
        *((text, "Line 1: List the policies") for text in ("{}", "policies:", "- table: dlq", "null")),
        ("policies: []\n---\npolicies: []", "Line 2: A second document"),
        ("policies: []\npolicies: []", "Line 2, policies: This field is given twice"),
        ("policies:\n\t- table: dlq", "Line 2: This is not valid YAML"),
        ("policies:\n- table:\xa0dlq\n  keep: 90d", "no-break spaces"),
        ("policies:\n- schedule: */5 * * * *", "Put a schedule that begins with * in quotes"),
        ("policies:\n- queue: !env QUEUE", "Line 2: Tags are not read"),
        ("policies: &all [*all]", "No finished anchor"),
        ("# я\npolicies:\n- queue: a\x00", "Line 3: Remove the control characters"),
        ("policies: []".encode("utf-16"), "Line 1: Save the file as UTF-8"),
        (bomb, "more than 50000 values"),
        ("- " * 100_000, "at most 8 deep"),
        ("#" * (MOST_BYTES + 1), "at most 1 MB"),
    ]:
        [message] = errors(text)
        assert expected in message, text[:50]
    assert errors('{"policies": [\n],}', as_json=True)[0].startswith("Line 2: This is not valid JSON")


@pytest.mark.large
def test_a_long_file_gets_a_short_answer(errors):
    def archive(count, keep):
        return "policies:\n" + "".join(
            f"- {{table: archive, queue: q{n}, keep: {keep}}}\n" for n in range(count)
        )

    assert errors(archive(30, "soon"))[19:] == ["And 11 more errors."]
    [message] = errors(archive(MOST_POLICIES + 1, "30d"))
    assert message.startswith(f"Line {MOST_POLICIES + 2}, entry {MOST_POLICIES + 1}: A table can have")
