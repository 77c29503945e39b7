"""Accepted breaks: checkpoints of entries that a restored backup lacks, and that someone has answered for.

The entry of the acceptance names each of them. That list is signed, since whoever can cut the history short
in the database could add an entry too. The files stay where they are, as evidence.
"""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from retention.audit.actions import ACCEPT_CONSOLE
from retention.audit.checkpoint_files import length_of
from retention.audit.models import ChainHead, Entry
from retention.keys.errors import BadSignature
from retention.keys.signing import sign, verify

FORMAT, VERSION = "retention-audit-break", 1


@dataclass(frozen=True)
class Break:
    entry: int  # the acceptance
    checkpoints: list[str]

    def __str__(self) -> str:
        return _(
            "Entry %(entry)d accepted a break. This history lacks entries that checkpoints were signed for, "
            "up to number %(longest)d. The entry names those checkpoints (%(count)d), which are not compared."
        ) % {
            "entry": self.entry,
            "longest": max(map(length_of, self.checkpoints)),
            "count": len(self.checkpoints),
        }


def signed_break(head: ChainHead, checkpoints: list[str]) -> dict[str, Any]:
    """Details for the entry that follows this head."""
    document = {"format": FORMAT, "version": VERSION, "hash": head.hash, "checkpoints": checkpoints}
    return {"break": sign(document)}


def accepted_breaks() -> list[Break]:
    acceptances = Entry.objects.filter(action=ACCEPT_CONSOLE.code).order_by("id")
    breaks = []
    for number, previous_hash, signed in acceptances.values_list("id", "previous_hash", "details"):
        try:
            document = verify(signed.get("break") if isinstance(signed, dict) else None)
        except BadSignature:
            continue
        if (document.get("format"), document.get("hash")) == (FORMAT, previous_hash):
            breaks.append(Break(number, document["checkpoints"]))
    return breaks


def excused_checkpoints() -> set[str]:
    return {name for accepted in accepted_breaks() for name in accepted.checkpoints}
