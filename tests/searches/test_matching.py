import json
import string
from random import Random

import pytest

from retention.searches.matching import MOST_LEVELS, Needle, readings

SHORT = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# Few enough to meet by chance: parts of escapes, and letters that fold to several, or into ASCII.
LETTERS = 'uU05cnNsSkKiI"\\/ \n+.*[éÉßẞſ\u212aİıﬁσςΣяЯ张😀\U00010400\U00010428'
DEBRIS = [
    "\\",
    "\\u",
    "\\u00",
    "\\ud83d",
    "\\ude00",
    "\\\\",
    '"',
    "\\x",
    "\\u005c",
    "\\u0075",
    "\ud83d",
    "\0",
]


def code_at(text, at):
    digits = text[at + 2 : at + 6]
    is_escape = text.startswith("\\u", at) and len(digits) == 4 and set(digits) <= set(string.hexdigits)
    return int(digits, 16) if is_escape else -1


def slowly_unescaped(text):
    result, at = "", 0
    while at < len(text):
        code, following = code_at(text, at), code_at(text, at + 6)
        if 0xD800 <= code < 0xDC00 <= following < 0xE000:
            letter, length = chr(0x10000 + (code - 0xD800) * 0x400 + following - 0xDC00), 12
        elif code >= 0:
            letter, length = chr(code), 6
        elif text[at] == "\\" and text[at + 1 : at + 2] in SHORT:
            letter, length = SHORT[text[at + 1]], 2
        else:
            letter, length = text[at], 1
        result, at = result + letter, at + length
    return result


def oracle(needle, text):
    for _level in range(MOST_LEVELS + 1):
        if needle.casefold() in text.casefold():
            return True
        text = slowly_unescaped(text)
    return False


def escaped(random, text):
    """As some writer of JSON might: any character may be an escape, and a few must."""
    share, spellings = random.choice([0, 0.1, 0.6]), []
    for letter in text:
        if letter in '"\\\n' or random.random() < share:
            digits = letter.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
            long = "".join(f"\\u{random.choice([each, each.upper()])}" for each in digits)
            letter = random.choice([long, *(f"\\{name}" for name, means in SHORT.items() if means == letter)])
        spellings.append(letter)
    return "".join(spellings)


def word(random, longest):
    return "".join(random.choices(LETTERS, k=random.randint(1, longest)))


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_slow_reading(seed):
    random, verdicts = Random(seed), []
    for _ in range(60):
        needle = Needle(wanted := word(random, 4))
        for _ in range(25):
            spelt = random.choice([wanted, wanted.upper(), wanted.lower(), wanted[1:], word(random, 4)])
            text = word(random, 3) + spelt + word(random, 3)
            for _level in range(random.randrange(4)):
                text = escaped(random, text)
                if random.random() < 0.3:
                    at = random.randrange(len(text))
                    text = text[:at] + random.choice(DEBRIS) + text[at:]
            verdicts.append(oracle(wanted, text))
            assert needle.is_in(text) == verdicts[-1], (wanted, text)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize("seed", range(2))
def test_what_was_put_in_is_found_however_it_is_wrapped(seed):
    random = Random(seed)
    for _ in range(150):
        text = wanted = word(random, 8)
        for _level in range(random.randrange(5)):
            text = f'{{"body": "{escaped(random, text)}"}}'
        assert Needle(wanted).is_in(text), (wanted, text)


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("straße", "STRASSE"),
        ("STRASSE", r"Stra\u00DFe"),
        ("kelvin", "é \u212aelvin"),
        ("ОДЕССА", json.dumps("одесса")),
        ("o'brien+1", r"O\u0027Brien\u002B1"),
        ('"id":42', r"{\u0022id\u0022:42}"),
        ("a😀b", json.dumps(json.dumps("a😀b"))),
        ("4711", "147110"),
        (r"C:\new", r"at C:\new\Job.cs"),
        (r"C:\new", r"C:\\new"),
        ("a/b", r'cut off: {"x": "a\/b\u00'),
    ],
)
def test_it_finds(wanted, text):
    assert Needle(wanted).is_in(text)


@pytest.mark.parametrize(
    ("wanted", "text"),
    [("a.c", "abc"), ("a%c", "abc"), ("a_c", "abc"), (r"\u0061bc", "abc"), ("cafe", "café"), (" 42", "142")],
)
def test_no_character_is_special(wanted, text):
    assert not Needle(wanted).is_in(text)


def test_the_first_test_rules_out_ordinary_rows_that_have_escapes():
    needle = Needle("anna@example.com")
    assert not needle.may_be_in(
        r'{"to":"bob\u002B1@example.com","body":"{\u0022n\u0022:\u0022\u042F\u0022}\n"}'
    )
    assert not needle.may_be_in(r"   at Acme.Send() in C:\src\users\new\Send.cs:line 4")


def test_text_that_unescapes_without_end_is_read_a_bounded_number_of_times():
    assert len(list(readings("\\" + "u005c" * 10_000))) == MOST_LEVELS + 1


def test_no_character_folds_into_or_out_of_the_basic_plane():
    """The first test rests on this, and a newer Unicode could change it."""
    beyond = "".join(map(chr, range(0x10000, 0x20000))).casefold()
    assert min(beyond) > "\uffff" >= max("".join(map(chr, range(0x10000))).casefold())
