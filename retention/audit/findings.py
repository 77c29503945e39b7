"""What a verification can find wrong. Stored as data, and worded in the language of whoever reads it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.utils.translation import gettext_lazy as _


class Kind(StrEnum):
    EDITED = "edited"
    REMOVED = "removed"
    REORDERED = "reordered"
    INSERTED = "inserted"
    TRUNCATED = "truncated"
    REWRITTEN = "rewritten"
    BAD_CHECKPOINT = "bad_checkpoint"
    UNGUARDED = "unguarded"
    HIDDEN = "hidden"
    # These two leave a check unfinished, and say nothing against the history.
    UNREACHABLE = "unreachable"
    INTERRUPTED = "interrupted"


_SENTENCES: dict[str, Any] = {
    Kind.EDITED: _("Entry %(entry)d was edited."),
    Kind.REMOVED: _("Entry %(entry)d was removed."),
    Kind.REORDERED: _("Entry %(entry)d was reordered: it now stands at position %(other)d."),
    Kind.INSERTED: _("Entry %(entry)d lies outside the chain that the console recorded."),
    Kind.TRUNCATED: _("The history was truncated: entries %(entry)d to %(other)d are missing."),
    Kind.REWRITTEN: _(
        "The history was rewritten: the first change is among entries %(entry)d to %(other)d, "
        "which no longer match the checkpoint %(file)s."
    ),
    Kind.BAD_CHECKPOINT: _("The checkpoint %(file)s is damaged or forged. %(cause)s"),
    Kind.UNGUARDED: _("The database no longer refuses changes to entries: a trigger is missing or disabled."),
    Kind.HIDDEN: _(
        "The search index was changed: a search by text can miss entry %(entry)d, and perhaps later ones. "
        "Mend it with verify_audit --mend-index."
    ),
    Kind.UNREACHABLE: _("The checkpoints could not be checked. %(cause)s"),
    Kind.INTERRUPTED: _("The verification stopped before its end. Start it again."),
}


@dataclass(frozen=True)
class Finding:
    kind: str
    entry: int | None = None  # the first entry concerned
    other: int | None = None
    file: str = ""
    cause: str = ""

    def __str__(self) -> str:
        return _SENTENCES[self.kind] % vars(self)

    @property
    def is_damage(self) -> bool:
        return self.kind not in (Kind.UNREACHABLE, Kind.INTERRUPTED)

    def covers(self, number: int) -> bool:
        """Whether that entry may not be what was written."""
        if self.kind == Kind.REWRITTEN:
            return (self.entry or 0) <= number <= (self.other or 0)
        if self.kind == Kind.INSERTED and self.entry and self.entry > 0:
            return number >= self.entry
        return self.kind in (Kind.EDITED, Kind.REORDERED, Kind.INSERTED) and number in (
            self.entry,
            self.other,
        )
