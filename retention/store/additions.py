"""What a team has added to the queue's tables, and so what an export of their rows would lack."""

from contextlib import suppress
from typing import TypeAlias

from django.urls import reverse
from django.utils.translation import gettext as _

from retention.alerts.services import AlertKind, Wording
from retention.store.connection import open_store
from retention.store.errors import StoreError
from retention.store.interface import JobStore
from retention.store.rows import Additions
from retention.store.tables import Table

# Each is ["column", its name] or ["table", the name of one that a delete cascades to].
Losses: TypeAlias = list[list[str]]

_STORE_SECONDS = 30


def _word_losses(table: str, losses: Losses) -> Wording:
    text = _(
        "%(losses)s A run that exports stops unless whoever agreed to it was told. "
        "Make such a purge again, and renew such a policy on its page."
    )
    return Wording(
        _("%(table)s: exports cannot hold all that a delete takes") % {"table": Table(table).label},
        text % {"losses": " ".join(f"{loss}." for loss in in_words(losses))},
        reverse("dashboard:store"),
    )


def _word_references(table: str, referring: list[str]) -> Wording:
    text = _(
        "Rows that %(tables)s refers to stay, and their run ends incomplete. Remove the references first."
    )
    return Wording(
        _("%(table)s: another table refers to its rows") % {"table": Table(table).label},
        text % {"tables": ", ".join(referring)},
        reverse("dashboard:store"),
    )


_LOSSES = AlertKind("unknown_data", _word_losses, stops_work=False)
_REFERENCES = AlertKind("references", _word_references, stops_work=False)


def observe(store: JobStore, table: Table) -> Additions:
    """Look at the table now, and keep the overview in step."""
    found = store.additions(table)
    if losses := losses_of(found):
        _LOSSES.report(table, table=table.value, losses=losses)
    else:
        _LOSSES.clear(table)
    if found.references:
        _REFERENCES.report(table, table=table.value, referring=list(found.references))
    else:
        _REFERENCES.clear(table)
    return found


def observe_all() -> None:
    # The overview reports an outage by other means.
    with suppress(StoreError), open_store(time_limit=_STORE_SECONDS) as store:
        for table in Table:
            observe(store, table)


def losses_of(found: Additions) -> Losses:
    return [["column", name] for name in found.columns] + [["table", name] for name in found.cascades]


def known_losses(table: str) -> Losses:
    """As last observed. It needs no job store."""
    alert = _LOSSES.standing(table)
    return alert.facts["losses"] if alert else []


def known_references(table: str) -> list[str]:
    alert = _REFERENCES.standing(table)
    return alert.facts["referring"] if alert else []


def beyond(losses: Losses, accepted: Losses) -> Losses:
    return [loss for loss in losses if loss not in accepted]


def in_words(losses: Losses) -> list[str]:
    sentences = {
        "column": _("The column %(name)s is not exported, and is lost"),
        "table": _("Related rows of %(name)s are deleted or changed too, with no copy"),
    }
    return [sentences[kind] % {"name": name} for kind, name in losses]
