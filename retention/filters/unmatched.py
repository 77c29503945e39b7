"""The ids of a list that match nothing, to be shown before anything is done with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from approvals.canonical import digest_of
from retention.filters.meaning import ids_found
from retention.store.filters import Filter, fold
from retention.store.interface import JobStore
from retention.store.tables import Table

MOST_LISTED = 100


@dataclass(frozen=True)
class Unmatched:
    ids: Sequence[str] = ()

    @classmethod
    def among(cls, ids: Sequence[str], found: set[str]) -> "Unmatched":
        return cls([key for key in ids if fold(key) not in found])

    @classmethod
    def in_store(cls, store: JobStore, table: Table, chosen: Filter) -> "Unmatched":
        return cls.among(chosen.ids, ids_found(store, table, chosen))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def listed(self) -> Sequence[str]:
        return self.ids[:MOST_LISTED]

    @property
    def unlisted(self) -> int:
        return len(self) - len(self.listed)

    @property
    def digest(self) -> str:
        """A page that lists them sends this back."""
        return digest_of({"ids": list(self.ids)})
