"""What clings to a name or an id when it is copied: spaces, quotes, braces and the marks of a list."""

import re

GUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060\x1a]")

_BULLETS = "\u2022\u25e6\u25aa\u2023\u00b7\uf0b7"  # the last is Word's
# A space must follow what could begin an id, such as -5 or 1.2.
_LIST_MARK = re.compile(
    rf"\s*(?:[{_BULLETS}]\s*|[-*+>\u2013\u2014]\s+(?:\[[ xX]\]\s+)?|\(?\d{{1,6}}[.)](?:\s+|(?={GUID})))(?=\S)"
)
_QUOTES = (
    ('="', '"'),
    ('"', '"'),
    ("'", "'"),
    ("N'", "'"),
    ("\u201c", "\u201d"),
    ("\u2018", "\u2019"),
    ("\u00ab", "\u00bb"),
)
_MARKUP = re.compile(r"(`+|\*\*)([^`*]+)\1")
_BRACES = re.compile(r"\{([^{}]+)\}")
_PLAIN = re.compile(r"[\w:-]+")


def tidy_name(text: str) -> str:
    return INVISIBLE.sub("", text).strip() or text


def tidy_id(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return without_braces(unquoted(without_list_mark(tidy_name(text)))) or text


def without_list_mark(line: str) -> str:
    return line[mark.end() :] if (mark := _LIST_MARK.match(line)) else line


def unquoted(value: str) -> str:
    value = value.strip()
    for opening, closing in _QUOTES:
        if len(value) > len(opening) and value.startswith(opening) and value.endswith(closing):
            return value[len(opening) : -1].replace('""', '"').strip()
    return match[2].strip() if (match := _MARKUP.fullmatch(value)) else value


def without_braces(value: str) -> str:
    return (match[1].strip() or value) if (match := _BRACES.fullmatch(value)) else value
