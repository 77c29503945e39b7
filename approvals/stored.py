"""Typed values that are kept as JSON, such as a request's terms."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Stored:
    """A field that an earlier release did not write needs a default. Other keys are ignored."""

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
