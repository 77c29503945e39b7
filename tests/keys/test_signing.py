import json
import shutil

import pytest

from retention.keys import files, keyring
from retention.keys.errors import BadSignature, KeyProblem
from retention.keys.models import KeyPin
from retention.keys.public import as_pem
from retention.keys.signing import sign, verify

DOCUMENT = {"format": "test", "reason": "Инцидент 🔥", "rows": 12}


@pytest.fixture
def signed(db):
    return json.loads(json.dumps(sign(DOCUMENT), indent=2))


def test_a_given_key_needs_neither_database_nor_key_files(signed, key_folder, django_assert_num_queries):
    short, pem = keyring.current_pin().signing_key, as_pem(keyring.signing_key().public_key())
    shutil.rmtree(key_folder)

    with django_assert_num_queries(0):
        for spelling in (short, f" {short[:30]}\n{short[30:].upper()}\n", pem):
            assert verify(signed, spelling) == DOCUMENT


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda signed: signed["document"].update(rows=13), "changed after"),
        (lambda signed: signed["document"].update(rows=float("nan")), "changed after"),
        (lambda signed: signed["signature"].update(value="é"), "changed after"),
        (lambda signed: signed.update(rows=13), "does not cover"),
        (lambda signed: signed.pop("signature"), "not a signed document"),
    ],
)
def test_any_edit_shows(signed, edit, message):
    assert verify(signed) == DOCUMENT
    edit(signed)

    with pytest.raises(BadSignature, match=message):
        verify(signed)


def test_a_key_is_not_trusted_for_being_pinned(signed, key_folder):
    shutil.rmtree(key_folder)
    files.add_keys()

    assert KeyPin.objects.filter(signing_key=signed["signature"]["key"]).exists()
    with pytest.raises(BadSignature, match="not among this console's keys"):
        verify(signed)
    with pytest.raises(BadSignature, match="not the key given"):
        verify(signed, keyring.newest_keys()["signing_key"])


@pytest.mark.parametrize("text", ["", "age1abc", "ed25519:12"])
def test_a_mistyped_key_says_what_to_give(signed, text):
    with pytest.raises(KeyProblem, match="64 hexadecimal digits"):
        verify(signed, text)
