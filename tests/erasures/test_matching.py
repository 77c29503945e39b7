"""What counts as a whole value. The manual's examples are run as they stand."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retention.erasures import matching
from retention.erasures.matching import Matcher, Wanted
from tests.support.erasures import ANNA

MANUAL = Path(__file__).parents[2] / "docs/reference/erasure-matching.md"


def find(text, value, property=""):
    return {name for _number, name in Matcher([Wanted(value, property)]).find(text)}


def examples():
    for line in MANUAL.read_text().splitlines():
        if line.startswith("| `"):
            value, *property, text, verdict, _why = (cell.strip(" `") for cell in line.split("|")[1:-1])
            yield value, "".join(property), text, {"yes": True, "no": False}[verdict]


def in_a_string(text):
    return json.dumps({"body": text})


def as_dotnet_would(text):
    return (
        '{"body":"' + "".join(c if c.isalnum() and c.isascii() else f"\\u{ord(c):04X}" for c in text) + '"}'
    )


@pytest.mark.parametrize(("value", "property", "text", "matches"), list(examples()))
def test_the_manuals_examples(value, property, text, matches):
    assert bool(find(text, value, property)) is matches
    if "\\" not in text or text.startswith("{"):
        for wrap in (in_a_string, as_dotnet_would):
            assert bool(find(wrap(wrap(text)), value, property)) is matches


def test_the_manual_has_examples():
    assert len(list(examples())) > 50


@pytest.mark.parametrize("value", [ANNA, "48213", "Zoë Müller", "sean.o'neill@example.net", "Ирина"])
def test_what_may_stand_around_a_value(value):
    whole = ["#", "#.", "#...", "see...#", "(#)", "[#]", "'#'", '"#"', "«#»", "a,#,b", "a=#&b", "/a/#/b"]
    whole += ["#: no", "a;#|b", r"a\r\n#\tb", r"\u0022#\u0022", "❤️#", "\u200e#\u200e", "%22#%22", "a — #"]
    longer = ["x#", "#x", "1#", "#1", "_#", "#_", "é#", "#я", "e\u0301#", "#\u0301", "x-#", "#-x", "#\u2011x"]
    longer += [r"\u00e9#", r"#\u00e9", r"#\ud835\udc00", "#@x.org", "x@#", "%C3%A9#", "x\xad#"]

    assert [each for each in whole if not find(each.replace("#", value.upper()), value)] == []
    assert [each for each in longer if find(each.replace("#", value), value)] == []


@pytest.mark.parametrize(
    ("value", "text", "matches"),
    [
        ("48213", ".48213", False),
        ("48213", "1.2.48213", False),
        ("48213", "48213e5", False),
        ("48213", "48213.smith@example.com", False),
        ("48213", "anna+48213@example.com", False),
        ("48213", "No.48213", True),
        ("48213", "48213,100", True),
        ("48213", "100,48213", True),
        ("48213", "148213 48213", True),
        ("48213", "148213\nat\n482130\n48213", True),
        ("48213", "148213\nat\n482130\n48213x", False),
        ("48213", "LIKE '%48213%'", True),
        ("2048213", "id%2048213", False),
        ("1,048", "1,048,213", False),
        ("1,048,213", "of 1,048,213.", True),
        ("12:30", "2026-03-01T12:30:45", False),
        ("0100", "12:30:45 +0100", False),
        ("2026", "March 1, 2026", False),
        ("1984-03-01", "born 1984-03-01.", True),
        ("anna84", "anna84.berg", False),
        ("berg", "anna84.berg", False),
        ("Dour", "N'Dour and O'Neill", False),
        ("Neill", "O’Neill", False),
        ("+49 151 2345", "tel:+49 151 2345", True),
        ("Zoë", "ZOE\u0308", True),
        ("Zoe\u0308", "zoë", True),
        ("Strauß", "ßß STRAUSS", True),
        ("Zoë Müller", f"?name={quote('ZOË MÜLLER')}", True),
        ("a%40b.org", "to a%40b.org", True),
        ("CORP\\nancy", '{"by":"corp\\\\nancy"}', True),
        ('Anna "Nan" Berg', json.dumps(['Anna "Nan" Berg']), True),
        ("anna", json.dumps({"error": 'Bad value "x\\nanna"'}), True),
        ("anna", "\ud800 anna %ed%a0%80", True),
    ],
)
def test_edges(value, text, matches):
    assert bool(find(text, value)) is matches


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ('{\n  "id" :\n  [\n [1], {"a": 2}, null, "48213"]}', True),
        ('{"\\u0069d":48213}', True),
        ('lue","id":48213,"x', True),
        ('{"id":"48213', True),
        ('{"id":[7,48213', True),
        (r"…\"id\":[7,48213],\"", True),
        (r'Sent "{\"id\":48213}": refused', True),
        ('{"note":"cut… and then {"id":48213}', True),
        ('{"id":7} for 48213', False),
        ('{"id":[7],"b":[48213]}', False),
        ('{"id":[{"b":48213}]}', False),
        ('{"id":{"48213":1}}', False),
        ('{"a":["id",48213]}', False),
        ('{"id":"cut\n at line 48213', False),
        ('{"id":[7, and so on, 48213', False),
        ('{"id":-48213}', False),
        ('{"id":48213.5}', False),
        ('{"the id":48213}', False),
    ],
)
def test_a_tied_value_in_awkward_json(text, matches):
    assert find(text, "48213", "ID") == ({"ID"} if matches else set())


def test_it_says_which_value_matched_and_by_which_property():
    payload = json.dumps({"To": [ANNA], "body": json.dumps({"cc": ANNA, "id": 48213}), "note": f"for {ANNA}"})
    matcher = Matcher([Wanted("nobody"), Wanted(ANNA), Wanted("48213", "id"), Wanted("48213", "to")])

    assert matcher.find(payload) == {(1, "To"), (1, "cc"), (1, "note"), (2, "id")}
    assert matcher.find(f'{ANNA} in {{"a":1}}') == matcher.find(json.dumps({ANNA: 1})) == {(1, "")}


class Quoted(list):
    """Holds one document, which is written as JSON inside a string."""


def written(node):
    if isinstance(node, Quoted):
        return json.dumps(written(node[0]), separators=(",", ":"))
    if isinstance(node, dict):
        return {name: written(each) for name, each in node.items()}
    return list(map(written, node)) if isinstance(node, list) else node


def has_it(node, is_ours=False, in_our_string=False):
    if isinstance(node, Quoted):
        return has_it(node[0], in_our_string=is_ours or in_our_string)
    if isinstance(node, dict):
        return any(has_it(each, name.lower() == "id", in_our_string) for name, each in node.items())
    if isinstance(node, list):
        return any(has_it(each, is_ours, in_our_string) for each in node)
    return (is_ours or in_our_string) and node in (213, "213", "a\n213.")


DOCUMENTS = st.recursive(
    st.sampled_from([213, "213", "a\n213.", 1, 500, 1213, 213.5, "é213", None, "", '"', "\\", "]", "{", ":"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "ID", "paid", "b", ""]), inner, max_size=3)
        | inner.map(lambda each: Quoted([each]))
    ),
    max_leaves=8,
)


@pytest.mark.large
@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from(["id", "b"]), DOCUMENTS, min_size=1), st.sampled_from([None, 2]))
def test_a_tied_value_is_found_where_a_walk_of_the_document_finds_it(document, indent):
    text = json.dumps(written(document), indent=indent, separators=(",", ":"))
    assert bool(find(text, "213", "id")) is has_it(document)


@pytest.mark.large
@pytest.mark.parametrize(
    "unit",
    ["[", '{"a":[', '"', '\\"', "\\", "a.", "a", "a+", "a@", "1,", "111,", "-", " ", "n'", "%c3", "48213"],
)
def test_long_and_deeply_nested_texts(unit):
    """Any of these would take minutes if the time were not linear."""
    assert find(f'{unit * 100_000}\n{{"id":48213}}', "48213", "id") == {"id"}


def test_texts_without_a_value_are_not_taken_apart(monkeypatch):
    monkeypatch.delattr(matching, "Plain")
    matcher = Matcher([Wanted(f"customer{number}@example.com") for number in range(50)])

    assert matcher.find(as_dotnet_would('{"to":"customer50@example.com","off":"5%20"}')) == set()


@pytest.mark.parametrize("value", [r"CORP\u12345", r"CORP\nancy", r"CORP\user1", r"\\files\home\tom"])
def test_what_may_stand_around_a_value_with_a_backslash(value):
    whole = ["#", '"#"', '"#" is locked', 'for "#": denied', 'for "#": 401', r'User "#" said \"no\"', "[#]"]
    whole += [r"\u0022#\u0022", '{"by":"#"}']
    longer = ["#x", r"#\u00e9", r"\"#\u002Dx\"", '"#1": 401']

    for wrap in (str, in_a_string, as_dotnet_would, lambda text: in_a_string(in_a_string(text))):
        assert [each for each in whole if not find(wrap(each.replace("#", value)), value)] == []
        assert [each for each in longer if find(wrap(each.replace("#", value)), value)] == []
    assert find(json.dumps({"by": value}), value, "by") == {"by"}
    assert find(json.dumps({"to": value}), value, "by") == set()


@pytest.mark.parametrize("text", [r'Login failed for "CORP\nancy": denied', r'"CORP\nancy" is locked'])
def test_a_quoted_word_is_not_json(text):
    assert find(text, "nancy") == {""}


def test_a_value_with_a_backslash_does_not_change_how_the_others_are_read():
    matcher = Matcher([Wanted("anna"), Wanted(r"a\u00e9 Roy")])

    assert matcher.find(r"\u00e9anna") == matcher.find(r"anna\u00e9 Roy") == set()
