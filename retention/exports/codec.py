"""Rows to bytes and back: JSON Lines, in gzip, in age. docs/reference/export-format.md describes it."""

import gzip
import json
import zlib
from collections.abc import Iterable
from math import isfinite
from typing import Any

import orjson
import pyrage
from isal import igzip
from pyrage.x25519 import Identity

# Higher levels save about a tenth of the size and take twice the time, with a batch waiting on them.
_GZIP_LEVEL = 1
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME

UNREADABLE = (pyrage.DecryptError, gzip.BadGzipFile, zlib.error, EOFError, ValueError)


def encode_row(values: dict[str, Any]) -> bytes | None:
    """One line, or None for a row that would not come back exactly."""
    # orjson would write null. Few rows have a float, and looking at each value takes as long as the rest.
    if float in map(type, values.values()) and not all(
        isfinite(value) for value in values.values() if type(value) is float
    ):
        return None
    try:
        return orjson.dumps(values, option=_JSON_OPTIONS)
    except TypeError:
        return None


def decode_rows(lines: bytes) -> list[dict[str, Any]]:
    return [_decode_row(line) for line in lines.splitlines()]


def _decode_row(line: bytes) -> dict[str, Any]:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # A released export can hold half a surrogate pair as a \u escape, which orjson refuses.
        return json.loads(line)


def pack(lines: bytes, key: Identity | None) -> bytes:
    # Several times as fast as zlib, which then checks its work when the file is read back.
    compressed = igzip.compress(lines, _GZIP_LEVEL, mtime=0)
    return pyrage.encrypt(compressed, [key.to_public()]) if key else compressed


def unpack(content: bytes, keys: Iterable[Identity] | None) -> bytes:
    """`keys` is None for a file that is not encrypted. Raises one of UNREADABLE."""
    return gzip.decompress(content if keys is None else pyrage.decrypt(content, list(keys)))
