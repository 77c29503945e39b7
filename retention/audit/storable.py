"""Values in the one form that every engine gives back unchanged, so that an entry's hash still fits."""

import math
import re
from collections.abc import Mapping
from datetime import date
from enum import Enum
from typing import Any

# PostgreSQL refuses NUL, and no engine can store half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable_text(value: object, limit: int | None = None) -> str:
    text = _UNSTORABLE.sub("\ufffd", str(value))
    if limit is None:
        return text
    # SQL Server measures a column in UTF-16 units, of which an emoji takes two.
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")


def storable_json(value: Any) -> Any:
    match value:
        case Enum():
            return storable_json(value.value)
        case None | int():
            return value
        case float() if math.isfinite(value):
            # PostgreSQL would return 1e+16 as an integer, and -0.0 without its sign.
            return int(value) if value.is_integer() else value
        case Mapping():
            return {storable_text(storable_json(key)): storable_json(inner) for key, inner in value.items()}
        case list() | tuple():
            return [storable_json(inner) for inner in value]
        case set() | frozenset():
            return sorted((storable_json(inner) for inner in value), key=str)
        case date():
            return value.isoformat()
        case _:
            return storable_text(value)
