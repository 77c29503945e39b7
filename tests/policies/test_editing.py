import pytest
from django.core.exceptions import ValidationError

from approvals.errors import Conflict, Forbidden
from approvals.models import Request
from retention.audit.models import Entry
from retention.policies.models import Policy
from retention.policies.services import change_policy, create_policy, delete_policy
from tests.support.work import approve, policy, set_safeguards


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[
            ("keep", keep)
            for keep in ("0d", "0", "-1d", "", " ", "999999999d", "30", 30, None, "1.5d", "30h", "٣٠d")
        ],
        *[("schedule", line) for line in ("daily", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", 5)],
        *[("time_zone", zone) for zone in ("", "Berlin", "../etc/passwd", None)],
        *[("queue", name) for name in ("", "  ", "x" * 256, "a\0b", 7)],
        ("table", "hot"),
        ("table", ["archive"]),
        ("enabled", "yes"),
        ("colour", "red"),
    ],
)
def test_a_bad_term_names_its_field_and_saves_nothing(operator, field, value):
    with pytest.raises(ValidationError) as refusal:
        create_policy(operator, terms={"table": "archive", "keep": "30d", field: value})
    assert list(refusal.value.message_dict) == [field]
    assert not Policy.objects.exists()


def test_only_an_operator_edits(approver, admin):
    for actor in (approver, admin):
        with pytest.raises(Forbidden):
            policy(actor)


def test_queue_names_that_differ_in_case_or_trailing_spaces_are_one_queue(operator):
    policy(operator, queue="Billing")
    with pytest.raises(Conflict):
        policy(operator, queue="billing  ")


@pytest.mark.parametrize("terms", [{"table": "metrics"}, {"queue": "other"}, {"queue": None}])
def test_table_and_queue_never_change(operator, terms):
    with pytest.raises(ValidationError):
        change_policy(operator, policy(operator, queue="mail").pk, terms=terms)


def test_a_dlq_policy_exists_only_once_approved(operator, approver):
    request = create_policy(operator, terms={"table": "dlq", "keep": "30d"}, reason="Agreed")
    assert not Policy.objects.exists()
    approve(approver, request)
    assert Policy.objects.get().approval == request


@pytest.mark.parametrize(
    ("enabled", "terms", "needs_approval"),
    [
        (True, {"keep": "59d"}, True),
        (True, {"keep": "1439h"}, True),
        (False, {"keep": "59d"}, True),
        (False, {"enabled": True}, True),
        (False, {"enabled": True, "keep": "90d"}, True),
        (True, {"keep": "forever"}, False),
        (True, {"enabled": False}, False),
        (True, {"schedule": "0 3 * * *"}, False),
    ],
)
def test_only_changes_that_expose_dlq_rows_need_approval(operator, approver, enabled, terms, needs_approval):
    existing = policy(operator, approver, table="dlq", keep="60d", enabled=enabled)
    result = change_policy(operator, existing.pk, terms=terms, reason="Because")
    assert isinstance(result, Request) == needs_approval
    assert (Policy.objects.get().terms() == existing.terms()) == needs_approval


def test_removing_even_a_disabled_queue_policy_needs_approval_and_stales_a_pending_default(
    operator, approver
):
    shield = policy(operator, approver, table="dlq", queue="billing", enabled=False)
    default = create_policy(operator, terms={"table": "dlq", "keep": "30d"}, reason="Agreed")

    removal = delete_policy(operator, shield.pk, reason="Obsolete")
    assert Policy.objects.exists()
    approve(approver, removal)

    with pytest.raises(Conflict, match="out of date"):
        approve(approver, default)
    assert not Policy.objects.exists()


def test_a_pending_policy_goes_stale_when_the_minimum_overtakes_it(operator, approver):
    request = create_policy(operator, terms={"table": "dlq", "keep": "30d"}, reason="Agreed")
    set_safeguards(operator, minimum_dlq_days=45)
    with pytest.raises(Conflict, match="at least 45 days"):
        approve(approver, request)


def test_history_outlives_the_policy_and_its_author(operator):
    made = policy(operator, keep="90d")
    change_policy(operator, made.pk, terms={"keep": "30d"})
    delete_policy(operator, made.pk)
    operator.user.is_active = False
    operator.user.save()

    entries = Entry.objects.filter(subject=f"policy:{made.pk}").order_by("pk")

    assert [(e.actor, e.before and e.before["keep"], e.after and e.after["keep"]) for e in entries] == [
        ("operator", None, "90d"),
        ("operator", "90d", "30d"),
        ("operator", "30d", None),
    ]
