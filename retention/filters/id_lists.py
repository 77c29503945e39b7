"""Reading job ids that a person pasted or saved: a list, a JSON array, or a table with an Id column.

An id may be any text, so where two readings are possible this refuses, and names the line. It never quotes
the input, which may hold payloads.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import inf

from charset_normalizer import from_bytes
from django.core.exceptions import ValidationError
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from approvals.text import is_storable
from retention.core import spreadsheets
from retention.filters.spelling import GUID, INVISIBLE, tidy_id, unquoted, without_list_mark
from retention.filters.validation import MAX_ID_LENGTH, MAX_IDS
from retention.store.filters import fold

MAX_MEGABYTES = 16  # the longest list, quoted and in UTF-16, takes 11
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
_MOST_LINES = 5 * MAX_IDS  # room for blank lines and repeats; also bounds the values on one line
_LINES_ABOVE_HEADING = 10
# Of the console's own lists of jobs, whose ids are exact.
OWN_COLUMNS = ("id", "queue", "type", "ended_at")

# A file that is none of these is UTF-8. Code pages are left out, since a wrong guess would hold another id.
_WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF", b"{\\rtf")
_HEADING = re.compile(r"(job[ _-]?)?ids?:?|guids?|uuids?", re.IGNORECASE)
_GUIDS = re.compile(rf"[{{`]?{GUID}[}}`]?(?:[\s|]+[{{`]?{GUID}[}}`]?)*")
_GUID_AS_A_WORD = re.compile(rf"(?<!\S)[{{`]?{GUID}[}}`]?(?!\S)")
# What query tools, spreadsheets and chats write around their rows. A count of rows comes in any language.
_FURNITURE = re.compile(
    r"[-+|,;:\"\s]*|\(\d+ [^\d,;]+\)|\([^\d,;]+ \d+\)|Completion time: .*|sep=.|#(TYPE)? .*|```\w*"
    r"|Changed database context to .*|\d+> .*"
)
_OWN_HEADING = re.compile(rf"\ufeff?{','.join(OWN_COLUMNS)}(,failure_reason,cause)?\r?\n")
_JSON_STRINGS = re.compile(r'\s*\[\s*"')
# How `as_text` writes an id that would not be read back as it stands.
_EXACT_LINE = re.compile(r"""^\["(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++"\]$""", re.MULTILINE)
_ORDINARY = re.compile(r"\w[\w-]*", re.ASCII)
_RULER = re.compile(r"-+( +-+)+")
_ENCLOSED_LIST = re.compile(r"\s*[({\[]([^(){}\[\]\"]*)[)}\]]\s*")
_VALUE = re.compile(r"""=?"(?:[^"]++|"")*+"(?=\s*(?:[,;\t]|$))|[^,;\s][^,;\t]*""")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")

Found = Iterator[tuple[int, str]]  # the line of each id, and the id


@dataclass(frozen=True)
class IdList:
    ids: list[str]  # as first spelt
    repeats: int
    written: list[str]  # the same with their braces, and JSON's with their spaces, which `meaning` judges


def read_id_file(data: bytes) -> IdList:
    check_size(len(data))
    if data.startswith(_NOT_TEXT):
        raise ValidationError(_("This is a workbook, a document or an archive. Save the ids as CSV or text."))
    return read_ids(_decode(data))


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        message = _("This is larger than %(limit)d MB. Keep only the column of ids.")
        raise ValidationError(message % {"limit": MAX_MEGABYTES})


def read_ids(text: str) -> IdList:
    if not (is_own := bool(_OWN_HEADING.match(text))):
        text = INVISIBLE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > _MOST_LINES:
        raise _too_many()
    ids: dict[str, str] = {}
    written: dict[str, str] = {}
    if is_own:
        found, is_exact = _in_own_table(text), True
    elif _is_own_list(text):
        found, is_exact = _in_own_list(text), True
    else:
        found, is_exact = _find(text), bool(_JSON_STRINGS.match(text))
    read = 0
    for read, (line, value) in enumerate(found, 1):
        key = tidy_id(value)
        _check_id(line, key, is_exact=is_exact)
        ids.setdefault(fold(key), key)
        written.setdefault(fold(value), value)
        if len(written) > MAX_IDS or read > _MOST_LINES:
            raise _too_many()
    if not ids:
        raise ValidationError(_("There is no id in this. Give one id a line, or separate them with commas."))
    return IdList(list(ids.values()), read - len(ids), list(written.values()))


def as_text(ids: Iterable[str]) -> str:
    """One id a line, which `read_ids` reads back even if it holds a comma or looks like a heading.

    No line depends on another, so a list can be written in parts, and split or joined afterwards.
    """
    return "\n".join(
        key if _stands_alone(key) else json.dumps([key], ensure_ascii=not key.isprintable()) for key in ids
    )


def _stands_alone(key: str) -> bool:
    """Whether a line of just this is read as this id, wherever in a list it is."""
    if _ORDINARY.fullmatch(key):
        return not _HEADING.fullmatch(key)
    # A bracket that opens the first line could be closed by the last.
    if not key.isprintable() or key.startswith(("[", "(")) or (key.startswith("{") and "}" not in key):
        return False
    try:
        return read_ids(key).written == [key]
    except ValidationError:
        return False


def _is_own_list(text: str) -> bool:
    lines = filter(None, text.split("\n")) if _EXACT_LINE.search(text) else None
    return lines is not None and all(_EXACT_LINE.match(line) or _stands_alone(line) for line in lines)


def _in_own_list(text: str) -> Found:
    for number, line in enumerate(text.split("\n"), 1):
        if line:
            yield number, json.loads(line)[0] if _EXACT_LINE.match(line) else line


def _decode(data: bytes) -> str:
    # Ids are not prose, so no reading is dropped for looking messy.
    for reading in from_bytes(data, cp_isolation=_WIDE_ENCODINGS, threshold=inf):
        # Lists in UTF-16 with no mark are accepted, but nearly any bytes pass for that, as Chinese.
        start = str(reading)[:100]
        if reading.bom or 2 * sum(map(str.isascii, start)) > len(start):
            return str(reading)
    # Another code page is accepted outside the column of ids. `_check_id` refuses what was replaced.
    return data.decode("utf-8", "replace")


def _find(text: str) -> Found:
    if (enclosed := _ENCLOSED_LIST.fullmatch(text)) and re.search("[,\n]", enclosed[1]):
        text = "\n" * text.count("\n", 0, enclosed.start(1)) + enclosed[1]
    if re.match(r'\s*(\[\s*["{\[\]\d]|\{\s*")', text):
        return _in_json(text)
    lines = text.split("\n")
    for number, line in islice(_with_content(lines), _LINES_ABOVE_HEADING):
        if number < len(lines) and _RULER.fullmatch(lines[number].strip()):
            _check_titles(lines[: number - 1], number)
            return _in_printout(lines, number)
        for delimiter in ",;\t|":
            cells = [unquoted(cell) for cell in line.split(delimiter, 1000)]
            if columns := [at for at, cell in enumerate(cells) if _HEADING.fullmatch(cell)]:
                _check_titles(lines[: number - 1], number)
                if sum(map(bool, cells)) == 1 and columns == [0]:
                    return _in_list(lines, after=number)
                return _in_table(lines, number, delimiter, cells, _id_column(cells, columns, number))
    return _in_list(lines, after=_lead_in(lines))


def _lead_in(lines: list[str]) -> int:
    """The number of a first line such as "Please restore these:", or 0."""
    number, line = next(_with_content(lines), (0, ""))
    return number if line.rstrip().endswith(":") and " " in line.strip() and not re.search(GUID, line) else 0


def _with_content(lines: list[str], after: int = 0) -> Found:
    numbered = enumerate(lines[after:], after + 1)
    return ((number, line) for number, line in numbered if not _FURNITURE.fullmatch(line.strip()))


def _check_titles(lines: list[str], heading: int) -> None:
    """Above a heading there may be a title, which unlike an id has several words."""
    for number, line in _with_content(lines):
        first = _values(line)[0]
        if len(first.split()) < 2 or _GUIDS.fullmatch(first):
            cause = _("it is above the heading on line %(heading)d, so it may be a title or an id.")
            raise _on_line(
                number, cause % {"heading": heading}, _("Remove it, or move it below the heading.")
            )


def _id_column(cells: list[str], columns: list[int], line: int) -> int:
    if len(columns) > 1:
        raise _on_line(line, _("several columns are named like ids."), _("Keep only the column of job ids."))
    if any(map(_GUIDS.fullmatch, cells)):
        raise _on_line(line, _("a heading is mixed with ids."), _("Put the heading on a line of its own."))
    return columns[0]


def _in_table(lines: list[str], heading: int, delimiter: str, names: list[str], column: int) -> Found:
    body = io.StringIO("\n".join(lines[heading:]))
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    number = heading + 1
    try:
        for cells in reader:
            if not _FURNITURE.fullmatch(delimiter.join(cells).strip()):
                key = unquoted(cells[column]) if column < len(cells) else ""
                if not key:
                    raise _on_line(
                        number, _("the column of ids is empty."), _("Fill it in, or remove the line.")
                    )
                # An unquoted delimiter in an earlier column would move other text under the heading.
                if column and any(cell.strip() for cell in cells[len(names) :]):
                    cause = _("there are more values than headings.")
                    raise _on_line(number, cause, _("Keep only the column of job ids."))
                if key != names[column]:  # files that were joined repeat their heading
                    yield number, key
            number = heading + reader.line_num + 1
    except csv.Error:
        raise _misquoted(number) from None


def _in_own_table(text: str) -> Found:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        for cells in reader:
            # Files that were joined repeat their heading.
            if cells and cells[0].strip() and tuple(cells[1:4]) != OWN_COLUMNS[1:]:
                _check_not_rounded(reader.line_num, cells[0])
                yield reader.line_num, spreadsheets.original(cells[0])
    except csv.Error:
        raise _misquoted(reader.line_num) from None


def _misquoted(line: int) -> ValidationError:
    cause = _("a quotation mark is misplaced, or a value is very long.")
    return _on_line(line, cause, _("Keep only the column of job ids."))


def _in_printout(lines: list[str], heading: int) -> Found:
    """As sqlcmd prints: in columns as wide as their dashes, or with -W with one space between values."""
    spans = [match.span() for match in islice(re.finditer("-+", lines[heading]), 1000)]
    names = [lines[heading - 1][start:end].strip() for start, end in spans]
    fix = _("Keep only the column of job ids.")
    if not (columns := [at for at, name in enumerate(names) if _HEADING.fullmatch(name)]):
        raise _on_line(heading, _("no column is named “Id”."), fix)
    column = _id_column(names, columns, heading)
    is_padded = any(len(name) < end - start for name, (start, end) in zip(names, spans, strict=True))
    are_guids = None
    for number, line in _with_content(lines, heading):
        if line == lines[heading - 1]:  # repeated on each page
            continue
        # A value with line breaks, such as an error message, goes on in lines that are no rows.
        if is_padded:
            is_a_row = not any(line[end : end + 1].strip() for _start, end in spans[:-1])
            key = line[slice(*spans[column])].strip() if is_a_row else ""
        elif len(words := line.split(" ")) <= len(names):
            key = words[column] if len(words) == len(names) else ""
        else:
            # Some value has spaces in it, so the ids' column can be found only by its place or its form.
            guids = _GUID_AS_A_WORD.findall(line)
            at_an_end = {0: words[0], len(names) - 1: words[-1]}.get(column, "")
            key = at_an_end or (guids[0] if len(guids) == 1 else "")
        is_guid = bool(_GUIDS.fullmatch(key))
        are_guids = is_guid if are_guids is None else are_guids
        if not key or (are_guids and not is_guid):
            raise _on_line(number, _("the id cannot be told from the other columns."), fix)
        yield number, key


def _in_list(lines: list[str], *, after: int) -> Found:
    """Several lines of several values are a wrapped list only if they all look alike. Else it is a table."""
    crowded: list[int] = []
    shapes: set[str] = set()
    for number, line in _with_content(lines, after):
        if _EXACT_LINE.match(line.strip()):  # a list of ours, with other text added
            raise _misquoted(number)
        values = _values(without_list_mark(line))
        if len(values) > 1:
            crowded.append(number)
            shapes.update(map(_shape, values))
            if len(crowded) > 1 and (len(shapes) > 1 or shapes == {"0"}):
                cause = _("this may be a list of ids or a table with other columns.")
                fix = _("Give one id a line, or add a first line that names the column of ids “Id”.")
                raise _on_line(crowded[0], cause, fix)
        for value in values:
            if len(value) > MAX_ID_LENGTH and _GUIDS.fullmatch(value):
                yield from ((number, key) for key in re.findall(GUID, value))
            elif " " in value and _GUID_AS_A_WORD.search(value):
                raise _on_line(
                    number, _("there is other text beside an id."), _("Keep only the column of job ids.")
                )
            elif value and not (after and _HEADING.fullmatch(value)):
                yield number, value


def _in_json(text: str) -> Found:
    try:
        items = json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        items = None
    if isinstance(items, dict) and list(items) == ["ids"]:
        items = items["ids"]
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        cause = _("this starts like JSON, but is not an array of ids.")
        raise _on_line(1, cause, _("Give one id a line, or separate them with commas."))
    place, line = 0, 1
    for item in items:
        if (found := text.find(item[:MAX_ID_LENGTH], place, place + 1000)) >= 0:
            place, line = found, line + text.count("\n", place, found)
        if item.strip():
            yield line, item


def _values(line: str) -> list[str]:
    values = [unquoted(match[0]) for match in islice(_VALUE.finditer(line), _MOST_LINES + 1)]
    if len(values) > _MOST_LINES:
        raise _too_many()
    return list(filter(None, values)) or [""]


def _shape(value: str) -> str:
    return "guid" if _GUIDS.fullmatch(value) else re.sub(r"\d+", "0", value.lower())


def _check_id(line: int, key: str, *, is_exact: bool) -> None:
    if "\ufffd" in key or not (is_storable(key) if is_exact else key.isprintable()):
        raise _on_line(
            line, _("there is a character that cannot be read."), _("Save the list as UTF-8 text.")
        )
    if len(key) > MAX_ID_LENGTH:
        cause = _("a value is longer than %(limit)d characters, so it is no id.") % {"limit": MAX_ID_LENGTH}
        raise _on_line(line, cause, _("Give one id a line, or separate them with commas."))
    if is_exact:
        return
    if key[0] in "\"'" or key[-1] in "\"'":
        raise _on_line(line, _("a quotation mark has no partner."), _("Remove it, or close it."))
    _check_not_rounded(line, key)


def _check_not_rounded(line: int, key: str) -> None:
    if _ROUNDED_NUMBER.fullmatch(key):
        cause = _("a spreadsheet has rounded a long number.")
        raise _on_line(line, cause, _("Import the ids as text, and save them again."))


def _on_line(number: int, cause: str, fix: str) -> ValidationError:
    return ValidationError(
        _("Line %(number)d: %(cause)s %(fix)s") % {"number": number, "cause": cause, "fix": fix}
    )


def _too_many() -> ValidationError:
    limit = number_format(MAX_IDS, force_grouping=True)
    return ValidationError(_("Give at most %(limit)s ids at once. Split the list.") % {"limit": limit})
