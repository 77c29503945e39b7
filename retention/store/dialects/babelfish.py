"""Where Babelfish, PostgreSQL's imitation of SQL Server, differs from it.

Four more differences need no code, because one way suits both: it lists names in lower case, it has OPENJSON
whatever compatibility level it reports, its one route from bytes to hex is by way of a GUID, and its OUTPUT
cannot cast.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

# It gives these errors no number, and PostgreSQL's words.
LOCK_TIMEOUT = re.compile("canceling statement due to lock timeout")
NO_SUCH_NAME = re.compile(r"\](relation|column) \S+( of relation \S+)? does not exist")


class Differences:
    """SQL Server's own, which are none: each method hands back the `usual` SQL."""

    lock_is_held: tuple[int, ...] = (-1,)  # what sp_getapplock answers when its time is up
    hashed_as = "utf-16-le"  # the bytes of an nvarchar, to HASHBYTES

    def stamp(self, usual: str) -> str:
        return usual

    def raw_text(self, usual: str, text: str) -> str:
        return usual

    def records(self, usual: str, document: str, types: Mapping[str, str], values: Sequence[Any]) -> str:
        return usual


class Babelfish(Differences):
    lock_is_held = (-1, -999)  # it may say that the call failed
    hashed_as = "utf-8"

    def stamp(self, usual: str) -> str:
        """It leaves out trailing zeros."""
        return f"({usual} + SUBSTRING('.0000000', LEN({usual}) - 18, 8))"

    def raw_text(self, usual: str, text: str) -> str:
        """Its text cannot hold half of a surrogate pair, and its bytes are not UTF-16."""
        return text

    def records(self, usual: str, document: str, types: Mapping[str, str], values: Sequence[Any]) -> str:
        """Its OPENJSON leaves escapes in text and cuts it at 4,000 characters. PostgreSQL's JSON does not."""
        texts = (value for column in values for value in column if isinstance(value, str))
        if all(len(text) < 1000 and orjson.dumps(text)[1:-1] == text.encode() for text in texts):
            return usual
        fields = ", ".join(
            f"CAST(pg_catalog.json_object_field_text(e.item, 'c{number}') AS {kind}) AS \"{name}\""
            for number, (name, kind) in enumerate(types.items())
        )
        array = f"CAST(CAST({document} AS pg_catalog.text) AS pg_catalog.json)"
        return f"(SELECT {fields} FROM pg_catalog.json_array_elements({array}) AS e (item)) AS k"
