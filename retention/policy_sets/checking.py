"""Checking a file whole, by the rules that one policy is held to."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from rest_framework import serializers

from retention.core.serializers import MOST_PROBLEMS
from retention.policies.conditions import Conditions
from retention.policies.models import MOST_POLICIES, Policy
from retention.policies.terms import Terms, TermsSerializer, clean_terms, with_names_as_meant
from retention.policy_sets.files import DEFAULTS, Entry, PolicyFile
from retention.policy_sets.syntax import Problem
from retention.store.tables import Table

# Tells a policy from all others: its table, and its folded conditions.
Key = tuple[str, Conditions]

_MOST_ENTRIES = MOST_POLICIES * len(Table)


def key_of(policy: Policy | Terms) -> Key:
    return policy.table, policy.conditions.folded()


def settle_names(file: PolicyFile) -> None:
    """Drops stray spaces round new names. It may ask the job store, so it comes before the console's lock."""
    if len(file.entries) > _MOST_ENTRIES:
        raise _refusal([_too_many(file.entries[_MOST_ENTRIES])])
    existing, fields = set(map(key_of, Policy.objects.all())), TermsSerializer().fields
    for entry in file.entries:
        if (key := _key_in(entry, fields)) and key not in existing:
            with _problems_on(entry):
                entry.values = dict(with_names_as_meant(entry.values))


def clean_set(file: PolicyFile, existing: Mapping[Key, Policy]) -> dict[Key, Terms]:
    """The terms of every policy that there is to be. A field that is left out goes back to its default."""
    wanted: dict[Key, Terms] = {}
    first: dict[Key, Entry] = {}
    counts: Counter[str] = Counter()
    problems, fields = list(file.problems), TermsSerializer().fields
    for written in file.entries:
        entry, key = replace(written, problems=list(written.problems)), _key_in(written, fields)
        if key and first.setdefault(key, entry) is not entry:
            text = _(
                "Entry %(entry)d, on line %(line)d, has the same table and conditions. Case does not count."
            )
            entry.refuse("", text % {"entry": first[key].number, "line": first[key].line})
        elif key:
            counts[key[0]] += 1
            if counts[key[0]] == MOST_POLICIES + 1:
                problems.append(_too_many(entry))
        if entry.lines or not entry.problems:
            with _problems_on(entry):
                before = Terms.of(existing[key]) if key and key in existing else None
                terms = clean_terms({"table": "", "keep": "", **DEFAULTS, **entry.values}, before)
                wanted[key_of(terms)] = terms
        problems += entry.problems
    if problems:
        raise _refusal(problems)
    return wanted


def _key_in(entry: Entry, fields: Mapping[str, serializers.Field]) -> Key | None:
    names = ("table", *Conditions._fields)
    if any(problem.field in names for problem in entry.problems):
        return None
    try:
        table, *conditions = (fields[name].run_validation(entry.values.get(name)) for name in names)
    except (ValidationError, serializers.ValidationError):
        return None  # `clean_terms` says why
    return table, Conditions(*conditions).folded()


@contextmanager
def _problems_on(entry: Entry) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        told = {problem.field for problem in entry.problems}
        for name, texts in error.message_dict.items():
            if name not in told:
                entry.refuse(name, " ".join(texts))


def _too_many(entry: Entry) -> Problem:
    text = _("A table can have at most %(most)d policies.") % {"most": MOST_POLICIES}
    return Problem(entry.line, text, entry.number)


def _refusal(problems: list[Problem]) -> ValidationError:
    in_order = sorted(problems, key=lambda problem: (problem.line, problem.entry or 0))
    # The API shows no more than this many, the count of the rest included.
    named = in_order if len(in_order) <= MOST_PROBLEMS else in_order[: MOST_PROBLEMS - 1]
    texts = list(map(str, named))
    if more := len(in_order) - len(named):
        texts.append(
            ngettext("And %(count)d more error.", "And %(count)d more errors.", more) % {"count": more}
        )
    return ValidationError({"policies": texts})
