import gzip

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from retention.filters.id_lists import MAX_BYTES, as_text, read_id_file, read_ids

A, B, C = IDS = [f"{n}f2504e0-4f89-41d3-9a0c-0305e82c330{n}" for n in (1, 2, 3)]


def refusal(text):
    with pytest.raises(ValidationError) as caught:
        read_id_file(text if isinstance(text, bytes) else text.encode())
    return caught.value.messages[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n{C}",
        f"\r\n{A}\r\n\r\n  {B}\u00a0\r\n{C}\r\n\x1a",
        f"{A}\r{B}\r{C}",
        f"{A}, {B},{C},",
        f"{A};{B}\n{C}\t",
        f"{A},{B}\n{C},{A}",
        f"{A} {B} {C}",
        f"\"{A}\",'{B}',\u201c{C}\u201d",
        f'="{A}"\n\u200b{B}\n{C}',
        f'["{A}",\n "{B}", "{C}"]',
        f'{{"ids": ["{A}", "{B}", "{C}"]}}',
        f'"Job Id"\n{A},{B}\n{C}',
        f"Id\n{A}\n\ufeffId\n{B}\n{C}",
        f"```csv\nId\n{A}\n{B}\n{C}\n```",
        f'Jobs to keep\n""\nID\n{A}\n{B}\n{C}',
        f'Queue,Id,Error\nmail,{A},"a, b"\nsms,{B},"two\nlines"\n,,\nsms,{C},',
        f"sep=;\nid;Queue\n{A};a,b\n{B};c\nid;Queue\n{C};d",
        f"Queue\tjob_id\n\t{A}\nmail\t{B}\nmail\t{C}",
        f"Id\n--------\n{A}\n{B}\n{C}\n\n(3 rows affected)\n\nCompletion time: 2026-01-31T10:00:00",
        f" Id | Queue\n----+------\n {A} | mail\n {B} | mail\n {C} | sms\n(3 rows)",
        f'#TYPE System.Data.DataRow\n"Id"\n"{A}"\n"{B}"\n"{C}"',
        f"Please restore these:\n- {A}\n* {B}\n  \u2022\t{C}",
        f"1. {A}\n2) `{B}`\n10.{C}",
        f"- [x] **{A}**\n> {B}\n\uf0b7 {C},",
        f"{{{A}}}\n{{{B}}}, `{C}`",
        f"{{{A}}} {{{B}}} {{{C}}}",
        f"{{{A},{B},{C}}}",
        f"[{A}, {B}, {C}]",
        f"(\nN'{A}',\n'{B}', '{C}'\n)",
        f"| Queue | Id |\n|:--|--:|\n| mail | `{A}` |\n| mail | {B} |\n| sms | {C} |",
        f"Changed database context to 'Jobs'.\nId\n--\n{A}\n{B}\n{C}\n\n(затронуто строк: 3)",
        f"1> SELECT Id, Queue FROM JobsDLQ\n2> GO\n"
        f"Id Queue\n-- -----\n{A} mail\n{B} big mail:\n{C} sms\n\n(3 rows affected)",
        f"At Id Queue\n-- -- -----\n2026-01-01 10:00 {A} mail\nNULL {B} mail\n2026-01-01 10:00 {C} sms",
        f"Queue    {'Id':50}\n-------- {'-' * 50}\nbig mail {A}\nsms      {B}\n         {C}",
    ],
)
def test_lists_as_people_save_them(text):
    assert read_ids(text).ids == IDS


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings(encoding, mark):
    assert read_id_file(f"{mark}Id\r\n{A}\r\nзаказ-7\r\n".encode(encoding)).ids == [A, "заказ-7"]


def test_another_code_page_matters_only_in_an_id():
    assert read_id_file(f"Id,Note\n{A},café".encode("cp1252")).ids == [A]
    assert refusal("a\ncafé".encode("cp1252")).startswith("Line 2: there is a character that cannot be read")


@pytest.mark.parametrize("number", [1, 7, 42, 98, 1001])
def test_a_short_list_is_never_taken_for_another_encoding(number):
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32"):
        assert read_id_file(f"job-{number}".encode(encoding)).ids == [f"job-{number}"]
    assert refusal(f"café{number}".encode("cp1252")).startswith("Line 1: there is a character")


def test_repeats_in_any_letter_case_count_once():
    found = read_ids(f"{A}\n{B}\n{A.upper()}\n{A}")
    assert (found.ids, found.repeats) == ([A, B], 2)


def test_an_id_need_not_be_a_guid():
    assert read_ids('order 42\n"a,b"\n007\n#A12\n-5').ids == ["order 42", "a,b", "007", "#A12", "-5"]
    assert read_ids("job-1,job-2\njob-3,job-10").ids == ["job-1", "job-2", "job-3", "job-10"]
    assert read_ids("[1001, 1002]").ids == ["1001", "1002"]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (f"\n{A},mail\n{B},sms", "Line 2: this may be a list of ids or a table"),
        ("1001,5\n1002,7", "Line 1: this may be a list of ids or a table"),
        (f"{A}\nId\n{B}", "Line 1: it is above the heading on line 2"),
        (f"Id,JobId\n1,{A}", "Line 1: several columns"),
        (f"Id,{A},{B}", "Line 1: a heading is mixed with ids"),
        (f'Note,Id\n"two\nlines",{A}\nsecret,', "Line 4: the column of ids is empty"),
        (f"Note,Id\nsecret, really,{A}", "Line 2: there are more values than headings"),
        (f'Id,Note\n{A},x\n{B},"secret\n{C},x', "Line 3: a quotation mark is misplaced"),
        (f'{A}\n"{B}\n{C}', "Line 2: a quotation mark has no partner"),
        (f"{A}\n\n{'secret' * 9}", "Line 3: a value is longer than 50"),
        (f'[\n"{A}",\n"{"secret" * 9}"]', "Line 3: a value is longer than 50"),
        (f"{A}\n1.23457E+17", "Line 2: a spreadsheet has rounded"),
        (f"{A}\na\x00b", "Line 2: there is a character"),
        ('[{"id": "secret"}]', "Line 1: this starts like JSON"),
        (f"{A} secret\n{B} secret", "Line 1: there is other text beside an id"),
        ("Key Note\n--- ----\na secret", "Line 1: no column is named"),
        ("At Id Note\n-- -- ----\n1 May a secret", "Line 3: the id cannot be told"),
        (f"Id Error\n-- -----\n{A} Failed:\nsecret was refused", "Line 4: the id cannot be told"),
        (f"Id Error\n-- -----\n{A} Failed:\nsecret refused", "Line 4: the id cannot be told"),
        ("Id Queue Error\n-- ----- -----\na mail Failed:\nsecret", "Line 4: the id cannot be told"),
        (f"{'Id':50} Error\n{'-' * 50} -----\n{A:50} Failed:\n  at secret", "Line 4: the id cannot be told"),
        ("Id   Error\n---- -----\na    Failed:\nsecret", "Line 4: the id cannot be told"),
        ("Id\n\n", "There is no id"),
        (gzip.compress(A.encode(), mtime=0), "This is a workbook"),
    ],
)
def test_what_is_ambiguous_is_refused_by_line_without_being_quoted(text, start):
    message = refusal(text)
    assert message.startswith(start)
    assert "secret" not in message


def test_limits():
    longest = "\n".join(map(str, range(100_000)))
    assert len(read_ids(f"Id\n{longest}\n7").ids) == 100_000
    assert refusal(f"{longest}\nmore").startswith("Give at most 100,000 ids")
    assert refusal("\n" * 600_000).startswith("Give at most 100,000 ids")
    assert refusal(b"a" * (MAX_BYTES + 1)).startswith("This is larger than 16 MB")


@pytest.mark.parametrize(
    "ids",
    [IDS, ["a,b", "c"], ["id", "x"], ["---", "# 1"], ["[1]"], [" a", "{b}"], ["1. a", "`b`"], ["a\tb'"]],
)
def test_ids_written_for_a_form_are_read_back_exactly(ids):
    assert read_ids(as_text(ids)).written == ids


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([A, "Id", "x y", *"\n\r,;\t|\"'[]{=#- \x00\ufeff"])).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        ids = read_id_file(text.encode()).ids
    except ValidationError as error:
        assert len(error.messages) == 1
    else:
        assert all(key == key.strip() and 0 < len(key) <= 50 for key in ids)


def test_any_two_ids_are_read_back_in_either_order():
    awkward = [
        "a,b",
        "a;b",
        "id",
        "a\nb",
        "a\\nb",
        '["x"]',
        "(a",
        "b)",
        "{c",
        "d}",
        "{e}",
        "see these:",
        "- -",
    ]
    awkward += ["order 7", "f", "#1", "g|id", "h\u200b", "1.2E+5", "'i", "\u044f", "-", "j\tk"]
    for first in awkward:
        for second in set(awkward) - {first}:
            assert read_ids(f"{as_text([first])}\n{as_text([second])}\n").written == [first, second]


def test_a_written_list_with_other_text_added_is_refused():
    assert refusal(as_text(["x", "a,b"]) + "\nc, d").startswith("Line 2: ")
