"""Signs that a hold does not keep what was meant. Undoing one takes two people, so they are shown first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

from django.db.models import Q
from django.utils.translation import gettext as _

from retention.clocks.services import safe_now
from retention.filters.meaning import existing
from retention.filters.spelling import tidy_id, tidy_name
from retention.filters.unmatched import Unmatched
from retention.holds.models import Hold, rolled
from retention.store.filters import Filter, Selection, fold
from retention.store.interface import JobStore
from retention.store.rows import Place
from retention.store.tables import Table

_MOST_NAMES = 10  # each may cost a query


@dataclass(frozen=True)
class HoldCheck:
    matches_a_row: bool
    unmatched: Unmatched
    warnings: list[str]


def spelt_once(keys: Iterable[str]) -> list[str]:
    """A hold may keep an id both with its braces and without. To the person who gave it, that is one id."""
    first: dict[str, str] = {}
    for key in keys:
        first.setdefault(fold(tidy_id(key)), key)
    return list(first.values())


def check_hold(store: JobStore, table: Table, chosen: Filter, younger_than: str = "") -> HoldCheck:
    chosen = rolled(chosen, younger_than, safe_now(store))
    unmatched = Unmatched.in_store(store, table, chosen)
    matches = len(unmatched) < len(chosen.ids) if chosen.ids else _has_a_row(store, table, chosen)
    unmatched = Unmatched(spelt_once(unmatched.ids))
    warnings = [*_about_names(store, table, chosen, matches), *_about_ids(store, table, unmatched)]
    if not matches:
        warnings = [_("No row matches this hold now."), *(warnings or _other_causes(store, table, chosen))]
    return HoldCheck(matches, unmatched, warnings)


def _has_a_row(store: JobStore, table: Table, chosen: Filter) -> bool:
    return bool(store.scan(Selection(table, chosen), limit=1))


def _about_names(store: JobStore, table: Table, chosen: Filter, matches: bool) -> list[str]:
    known = {fold(name): name for name in store.queues()}
    warnings = []
    for name in _unknown(store, table, "queues", [each for each in chosen.queues if fold(each) not in known]):
        if re.search("[,;]", name):
            warning = _("“%(name)s” is read as one name. If it is several, give each on its own line.")
        elif near := get_close_matches(fold(name), known, n=1):
            warnings.append(
                _("No queue is named “%(name)s”. Did you mean “%(near)s”?")
                % {"name": name, "near": known[near[0]]}
            )
            continue
        else:
            warning = _("No queue is named “%(name)s”.")
        warnings.append(warning % {"name": name})
    # No index serves a type, so one is looked for only where there is reason to doubt it.
    doubtful = [name for name in chosen.types if not matches or re.search("[,;]", name)]
    warning = _("No job in this table has the type “%(name)s”. Give each type in full, on its own line.")
    return warnings + [warning % {"name": name} for name in _unknown(store, table, "types", doubtful)]


def _unknown(store: JobStore, table: Table, part: str, names: list[str]) -> list[str]:
    # A hold may carry a name in two spellings, and one warning is enough.
    names = [name for name in names if name == tidy_name(name) or tidy_name(name) not in names][:_MOST_NAMES]
    real = existing(store, table, part, names) if names else set()
    return [name for name in names if fold(name) not in real]


def _about_ids(store: JobStore, table: Table, unmatched: Unmatched) -> list[str]:
    if not unmatched:
        return []
    found = store.locate(unmatched.listed)
    causes = {
        Place.HOT: _("Some ids are of live jobs. The hold will keep them if they end in this table."),
        Place.ARCHIVE: _("Some ids are in the archive, and this hold is on the DLQ."),
        Place.DLQ: _("Some ids are in the DLQ, and this hold is on the archive."),
        None: _("Some ids are in no table. They may be mistyped, or deleted already."),
    }
    causes[Place.DLQ if table == Table.DLQ else Place.ARCHIVE] = _(
        "Some ids are in this table, but the hold's other parts leave them out."
    )
    places = {found.get(key) for key in unmatched.listed}
    return [cause for place, cause in causes.items() if place in places]


def _other_causes(store: JobStore, table: Table, chosen: Filter) -> list[str]:
    if (chosen.after or chosen.before) and _has_a_row(store, table, replace(chosen, after=None, before=None)):
        return [_("The rows that match its other parts are all outside its period.")]
    if chosen.failure_reasons:
        others = _has_a_row(store, table, replace(chosen, failure_reasons=()))
        return [_("The rows that match its other parts all failed for other reasons.")] if others else []
    if _has_a_row(store, Table.ARCHIVE if table == Table.DLQ else Table.DLQ, chosen):
        return [_("Rows in the other table do match. Check which table you mean.")]
    return []


def untidy_values(hold: Hold) -> list[str]:
    """The tidy spellings that a hold lacks: one on " billing" does not keep the rows of "billing"."""
    chosen = Filter.from_json(hold.conditions)
    lacking = [
        tidy_name(name)
        for names in (chosen.queues, chosen.types)
        for name in names
        if fold(tidy_name(name)) not in map(fold, names)
    ]
    if hold.id_count and not hold.is_of_a_restore:  # a restore's hold has the ids of its rows
        edges = (Q(key__startswith=mark) | Q(key__endswith=mark) for mark in "\t\r\n\u00a0`}")
        odd = hold.ids.filter(Q(*edges, key__startswith=" ", _connector=Q.OR)).values_list("key", flat=True)
        keys = [tidy_id(key) for key in odd[:_MOST_NAMES]]
        held = set(hold.ids.filter(folded_key__in=map(fold, keys)).values_list("folded_key", flat=True))
        lacking += [key for key in keys if fold(key) not in held]
    return lacking[:_MOST_NAMES]
