"""The vocabulary of the audit history. Each feature declares its own in an `audit_actions` module."""

from dataclasses import dataclass
from typing import Any

ACTIONS: dict[str, "Action"] = {}


@dataclass(frozen=True)
class Action:
    code: str  # stored for ever: "policy.create"
    sentence: Any  # translatable, with %(actor)s and %(subject)s

    def __post_init__(self) -> None:
        ACTIONS[self.code] = self


@dataclass(frozen=True)
class Subject:
    # policy, request, run, hold, safeguards, pacing, account, token, export, job, store, key, audit, route
    kind: str
    id: int | str | None = None
    label: str = ""  # frozen with the entry, so it still reads well once the subject is gone
    thread: str = ""

    @property
    def reference(self) -> str:
        return self.kind if self.id is None else f"{self.kind}:{self.id}"
