"""Any text gets a cause, whose id never changes and whose label holds nothing of a message."""

import hashlib
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retention.causes.fingerprint import LABEL_LENGTH, LIBRARY_PREFIXES, cause_of, rules_version
from retention.causes.stacks import CACHE_BYTES, Stacks
from retention.causes.traces import read_trace
from retention.store.rows import Row
from tests.support.causes import trace

END = "\n   --- End of inner exception stack trace ---"
PIECES = (
    *(
        "\n",
        "\r\n",
        "\n   at ",
        "\n   at Shop.Cart.Pay()",
        "\n   at System.Linq.First()",
        END,
        "\n--- Again ---",
    ),
    *(" ---> ", "\n ---> ", "\n ---> (Inner Exception #1) ", "<---", "Shop.OddException", ": ", "FATAL: "),
    *(
        "Last error: ",
        " (0x80004005)",
        " in /a.cs:line 3",
        "\n   at Shop.",
        "()",
        *"<>.`[]()+|$1²é😀\0\ud800 ",
    ),
)
scraps = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)
quickly = settings(max_examples=150, deadline=None)


def cause(error, reason=0):
    return cause_of(Row("", "", "", "", reason), error)


@pytest.mark.parametrize(
    ("error", "reason", "named", "id"),
    [
        (trace(), 0, "System.InvalidOperationException Acme.Mail.Sender.Send", "a6cdb81b3bf8"),
        (trace(), 8, "System.InvalidOperationException Acme.Mail.Sender.Send", "a6cdb81b3bf8"),
        ("FATAL: No.\n   at Shop.Cart.<Pay>d__1.MoveNext()", 6, "#6 Shop.Cart.Pay", "28a4eec0ecb7"),
        ("Cancelled by admin", 1, "#1 ", "cf2b778aef84"),
    ],
)
def test_ids_never_change(error, reason, named, id):
    assert cause(error, reason).id == id == hashlib.sha256(named.encode()).hexdigest()[:12]


@pytest.mark.parametrize("error", [None, "", " \r\n", "System.Exception: Never thrown."])
def test_with_no_stack_it_is_the_failure_reason(error):
    assert cause(error, 7)[1:] == ("Timeout", "")
    assert cause(error, 42)[1:] == ("FailureReason42", "")
    assert cause(error, 7).id != cause(error, 42).id


def test_users_add_library_prefixes(settings):
    error = trace(frame="Acme.Shared.Guard.NotNull") + "\n   at Acme.SharedCart.Pay()"
    before = rules_version()
    assert cause(error).frame == "Acme.Shared.Guard.NotNull"

    for prefix in ("Acme.Shared", "Acme.Shared.Guard.NotNull"):
        settings.RETENTION_LIBRARY_PREFIXES = [prefix]
        assert cause(error).frame == "Acme.SharedCart.Pay"
        assert rules_version() != before
    settings.RETENTION_LIBRARY_PREFIXES = ["System"]
    assert rules_version() == before


def test_long_names_are_cut_in_the_label_and_still_told_apart():
    one, other = (cause(trace(frame="Abc." * 60 + method)) for method in ("One", "Other"))
    assert one.frame == other.frame == ("Abc." * 50)[:-1]
    assert one.id != other.id


@pytest.mark.large
@quickly
@given(scraps, st.none() | st.integers(-5, 20))
def test_any_text_gets_a_label_of_dotted_identifiers(error, reason):
    _id, exception, frame = cause(error, reason)
    for label in (exception, frame or "None"):
        assert len(label.encode("utf-16-le")) <= 2 * LABEL_LENGTH
        assert all(part.isidentifier() for part in label.split("."))


@quickly
@given(scraps, st.sampled_from(["", "\n   at Shop.Cart.Pay()", f"{END}\n   at Shop.Cart.Pay()"]))
def test_a_stack_that_was_seen_before_gives_the_same_cause(start, end):
    stacks = Stacks(("System.",))
    first = read_trace(start + end, stacks)
    again = read_trace(start + end, stacks)
    assert first == again or first[1] == again[1] == ""


@quickly
@given(
    st.lists(st.sampled_from(["anna.berg", "Anna.Berg: ", " ---> ", "\n", "   see ", "at ", "(x)", "@"])),
    st.sampled_from(["", "FATAL: "]),
)
def test_a_message_changes_nothing(words, prefix):
    assert cause(prefix + trace(message="".join(words))) == cause(prefix + trace())


def test_a_trace_cut_anywhere_has_its_cause_or_the_reason():
    whole = (
        trace("Shop.OuterException", message="No.\n ---> Shop.InnerException: No.") + END + "\n   at A.B()"
    )
    assert {cause(whole[:length]) for length in range(len(whole))} == {cause(""), cause(whole)}


@pytest.mark.parametrize(
    "filler",
    [
        "x",
        " ",
        "a.",
        "\n",
        "\n   ",
        " ---> ",
        " ---> a.b",
        "\n   at ",
        "\n   at a.b(",
        "<",
        "<---",
        "\n   at A.B() 1x",
    ],
)
def test_megabytes_of_message(filler):
    """A pattern that took more than linear time would never finish this."""
    huge = filler * (1_000_000 // len(filler))
    assert cause(trace(message=huge + "!")) in (cause(trace()), cause(""))
    assert cause(trace() + huge).exception in ("System.InvalidOperationException", "MaxRetriesExceeded")
    assert cause(huge).frame in ("", "a.b")


def test_the_cause_is_found_behind_a_long_message_and_a_deep_stack():
    deep = "\n   at System.Linq.Enumerable.Sum(IEnumerable`1 source)" * 5000
    error = trace(
        "Shop.OuterException", message="{}\n" * 500_000 + "\n ---> System.InvalidOperationException" + deep
    )
    assert cause(error) == cause(trace())


def test_the_cache_is_bounded_and_keeps_no_message():
    stacks = Stacks(())
    tracemalloc.start()
    for number in range(600):
        error = trace(message="secret") + f"\n   at A.B() in /{'x' * (20_000 + number)}.cs:line 1"
        read_trace(f"{error}\nsecret{END}\n ---> (Inner Exception #1) {error}<---\n", stacks)
    held, _peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < CACHE_BYTES * 1.1
    assert "Sender.Send" in repr(vars(stacks))
    assert "secret" not in repr(vars(stacks))


def test_the_manual_lists_the_library_prefixes(request):
    page = (request.config.rootpath / "docs/reference/causes.md").read_text()
    assert ", ".join(f"`{name}`" for name in LIBRARY_PREFIXES) in page.replace("\n", " ")
