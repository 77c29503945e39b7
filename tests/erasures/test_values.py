"""The checks on an erasure's values, and on what is written beside them."""

import json

import pytest
from django.core.exceptions import ValidationError

from approvals.models import State
from retention.erasures.matching import Wanted
from retention.erasures.services import request_again
from retention.keys import files
from tests.support.erasures import pending_erasure
from tests.support.people import api_of


@pytest.mark.parametrize("value", ["Anna\u200f Berg", "Anna\u200bBerg", "Anna\x1aBerg"])
def test_a_value_pasted_with_an_invisible_character_matches_with_it_and_without(queue, eraser, value):
    for name in (value, value[:4] + value[5:], "Anna"):
        queue.add("dlq", payload=json.dumps({"na\u200bme": name}))

    erasure = pending_erasure(eraser, f"\ufeff {value}\u200e ", Wanted(value, "name\u200f"))

    assert erasure.rows_by_value == [2, 2]
    assert erasure.secret().wanted == [Wanted(value), Wanted(value, "name")]


@pytest.mark.parametrize("value", ["%20%20", "a%20b", "%C3%A9%C3%A9", r"\u0022", "a%2\u200b0b", "\u200b"])
def test_letters_are_counted_after_decoding(queue, eraser, value):
    with pytest.raises(ValidationError, match="at least 4 letters"):
        pending_erasure(eraser, value)


@pytest.mark.parametrize(("value", "reason"), [("a%40b.org", "For a@b.org"), ("a@b.org", "For a%40b.org")])
def test_a_reason_cannot_have_a_value_in_its_other_spelling(queue, eraser, value, reason):
    with pytest.raises(ValidationError, match="kept for ever"):
        pending_erasure(eraser, value, reason=reason)


def test_the_consoles_own_comment_is_not_checked_for_values(queue, eraser):
    ids = queue.add("dlq", 2, payload='{"name":"Made"}')
    earlier = pending_erasure(eraser, "Made").request
    typed = api_of(eraser).post(f"/api/v1/requests/{earlier.pk}/cancel/", {"comment": "Made"})

    again = request_again(eraser, earlier.pk, also_except=ids[:1])

    earlier.refresh_from_db()
    assert (typed.status_code, earlier.state) == (400, State.CANCELLED)
    assert earlier.comments.get().text == f"Made again as request {again.pk}."


@pytest.mark.usefixtures("key_folder")
def test_without_the_key_it_says_to_reject_without_the_comment(queue, eraser, approver):
    queue.add("dlq", payload='{"name":"Made"}')
    address = f"/api/v1/requests/{pending_erasure(eraser, 'Made').pk}/reject/"
    (files.folder() / files.ENCRYPTION_FILE).unlink()

    refused = api_of(approver).post(address, {"comment": "No"})

    assert refused.status_code == 400
    assert "without the comment" in refused.content.decode()
    assert api_of(approver).post(address).status_code == 200
