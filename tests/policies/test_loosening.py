"""Which changes of policies need a second person, what the approver is told, and how long a request holds."""

import random
from itertools import product

import pytest
from django.core.exceptions import ValidationError

from approvals.errors import Conflict
from approvals.kinds import kind_of
from approvals.models import Request, State
from approvals.services import open_request
from retention.audit.models import Entry
from retention.notifications.models import Message
from retention.policies.conditions import Conditions
from retention.policies.loosening import Sort, any_row_goes_sooner, loosenings, loosenings_in_words, told_once
from retention.policies.models import MOST_POLICIES, Policy, digest_of
from retention.policies.rules import Rules
from retention.policies.services import change_policy, create_policy, delete_policy, is_approved, renew_policy
from retention.policies.terms import Terms, as_if_approved
from retention.safeguards.models import Safeguards
from tests.support.people import api_of
from tests.support.work import approve, policy, set_safeguards

WHY = "Agreed"
PINGS = {"type": "Ping", "keep": "1d", "waive_minimum": True}


def rules_of(table, *terms):
    safeguards = Safeguards()
    return Rules(
        table, [as_if_approved(Terms(table=table, **each), safeguards) for each in terms], safeguards
    )


def ask(operator, table="dlq", keep="60d", **terms):
    return create_policy(operator, terms={"table": table, "keep": keep, **terms}, reason=WHY)


def edit(operator, policy, **terms):
    return change_policy(operator, policy.pk, terms=terms, reason=WHY)


def warnings(request):
    return kind_of(request).warnings(request)


def is_pending(request):
    return Request.objects.get(pk=request.pk).state == State.PENDING


def period(policy):
    policy.refresh_from_db()
    return Rules.of(policy.table)[policy].period.days


def test_a_loosening_is_found_for_every_row_that_loses_something_and_for_no_other():
    chance = random.Random(5)
    named = list(product((None, "a", "b"), (None, "x", "y"), (None, 0, 1)))
    rows = [Conditions(*row) for row in product("abc", "xyz", (0, 1, 2))]
    sorts = set()

    def some_terms():
        return dict(zip(Conditions._fields, chance.choice(named), strict=True)) | {
            "keep": chance.choice(["1d", "10d", "60d", "7y"]),
            "enabled": chance.random() < 0.8,
            "waive_minimum": chance.random() < 0.3,
            "export_keep": chance.choice([None, None, "2y", "7y"]),
        }

    for _ in range(60):
        kept = [some_terms() for _ in range(5)]
        before, after = (rules_of("dlq", *kept, some_terms()) for _ in range(2))
        found = loosenings(before, after)
        sorts |= {each.sort for each in found}
        any_sooner = False
        for row in rows:
            old, new = before.fate(row), after.fate(row)
            # The row's kind is all that the policies which match it say of it.
            kind = Conditions()
            for rule in (*before, *after):
                kind = kind.joined(rule.conditions) if rule.conditions in row.subsets() else kind
            said = {each.sort for each in found if each.kind == kind}
            assert (Sort.SHORTER_COPY in said) == (new.promised_copy < old.promised_copy)
            assert (Sort.UNDER_MINIMUM in said) == (new.span < old.span and new.span.days < 30)
            assert Sort.SOONER in said or new.span >= old.span
            assert Sort.SOONER not in said or new.span <= old.span
            any_sooner |= new.span < old.span
        assert any_row_goes_sooner(before, after) == any_sooner
    assert sorts == set(Sort)


def test_a_shorter_keep_counts_though_the_minimum_hides_it_and_a_long_list_is_cut_short():
    (hidden,) = loosenings(rules_of("dlq", {"keep": "20d"}), rules_of("dlq", {"keep": "10d"}))
    assert hidden.sentence == "DLQ, default: jobs stay 10 days instead of 20 days"

    types = [{"type": f"t{n}", "keep": "40d"} for n in range(12)]
    before, after = (rules_of("dlq", {"queue": "a", "keep": keep}, *types) for keep in ("7y", "60d"))
    assert len(loosenings(before, after, within=Conditions(type="T3"))) == 1
    assert [each.kind for each in told_once(loosenings(before, after))] == [Conditions("a")]
    assert loosenings_in_words(loosenings(before, after))[10:] == ["3 more loosenings"]


def test_a_waiver_is_not_warned_of_twice(operator, approver):
    policy(operator, approver, table="dlq", keep="90d")
    terms = {"table": "dlq", "failure_reason": "Cancelled", "keep": "1d", "waive_minimum": True}

    request = create_policy(operator, terms=terms, reason="Noise")

    assert [each for each in kind_of(request).warnings(request) if "instead of" in each] == [
        "DLQ, reason Cancelled: jobs stay 1 day instead of 90 days, which is under the minimum"
    ]


def test_no_way_round_a_promised_copy(operator, approver):
    billing = policy(operator, queue="billing", export=True, export_keep="7y")
    assert isinstance(edit(operator, billing, enabled=False, keep="forever"), Policy)
    gone = "Archive, queue billing: exports are no longer promised for 7 years"
    assert warnings(edit(operator, billing, export_keep=None)) == [gone]
    assert warnings(edit(operator, billing, export_keep=None, export=False)) == [gone]
    assert warnings(delete_policy(operator, billing.pk, reason=WHY)) == [gone]
    narrowing = ask(operator, "archive", queue="billing", type="Refund", export=True, export_keep="1y")
    assert warnings(narrowing) == [
        "Archive, queue billing, type Refund: exports stay 1 year instead of 7 years"
    ]
    assert kind_of(narrowing).exposes(narrowing) == ["archive"]
    assert isinstance(ask(operator, "archive", type="Refund"), Policy)  # the longer promise still counts

    approve(approver, narrowing)
    made = Policy.objects.get(queue="billing", type="Refund")
    assert (made.export_keep, made.approval) == ("1y", None)


@pytest.mark.parametrize(
    ("terms", "field", "message"),
    [
        ({"type": "Ping", "keep": "1d"}, "keep", "Or waive the minimum"),
        ({"keep": "1d", "waive_minimum": True}, "waive_minimum", "with a condition"),
        ({"table": "metrics", "queue": "a", "waive_minimum": True}, "waive_minimum", "no minimum"),
        ({"export_keep": "364d"}, "export_keep", "at least 365 days"),
    ],
)
def test_what_no_approval_could_allow_is_refused(operator, terms, field, message):
    with pytest.raises(ValidationError, match=message) as refusal:
        ask(operator, **terms)
    assert list(refusal.value.message_dict) == [field]


def test_one_persons_edits_neither_lose_a_waiver_nor_widen_it(operator, approver):
    rival = policy(operator, queue="billing", keep="7y")
    pings = policy(operator, approver, **PINGS)
    agreed = pings.approval
    assert warnings(agreed) == ["Waives the minimum of 7 days"]
    assert "Waives the minimum" in Message.objects.get(event="request.pending").body
    assert Entry.objects.get(action="request.open").details["warnings"] == ["waive_minimum"]

    edit(operator, pings, keep="3d", schedule="0 3 * * *", export=True)
    assert (period(pings), pings.approval, is_approved(pings)) == (3, agreed, True)
    assert isinstance(edit(operator, pings, keep="2d"), Request)
    assert isinstance(edit(operator, rival, keep="7d"), Policy)
    assert warnings(delete_policy(operator, rival.pk, reason=WHY)) == [
        "Archive, queue billing, type Ping: jobs stay 3 days instead of 7 days, which is under the minimum"
    ]
    edit(operator, pings, enabled=False)
    assert delete_policy(operator, rival.pk) is None
    assert isinstance(edit(operator, pings, enabled=True), Request)

    with pytest.raises(ValidationError, match="at least 7 days"):
        edit(operator, pings, waive_minimum=False)
    edit(operator, pings, waive_minimum=False, keep="7d")
    assert (period(pings), pings.waived_days, pings.approval) == (7, None, None)
    assert isinstance(edit(operator, pings, waive_minimum=True), Request)


def test_the_runner_takes_no_waiver_on_the_policys_own_word(operator, approver):
    plain = policy(operator, approver, table="dlq", type="Mail", export_keep="7y")
    pings = policy(operator, approver, **PINGS)
    assert is_approved(plain)
    assert is_approved(pings)
    for subject, forged in [
        (pings, {"keep": "12h"}),
        (pings, {"waived_days": 90}),
        (pings, {"type": "Other"}),
        (pings, {"table": "dlq"}),
        (pings, {"approval": None}),
        (plain, {"keep": "1d", "waive_minimum": True, "waived_days": 30}),
        (plain, {"export_keep": ""}),
    ]:
        altered = Policy.objects.get(pk=subject.pk)
        for name, value in forged.items():
            setattr(altered, name, value)
        assert not is_approved(altered), forged


@pytest.mark.parametrize(("table", "usual"), [("dlq", 30), ("archive", 7)])
def test_a_waiver_lapses_for_good_when_its_minimum_is_raised(operator, approver, table, usual):
    pings, minimum = policy(operator, approver, table=table, **PINGS), f"minimum_{table}_days"
    pending = ask(operator, table, **PINGS | {"type": "Pong"})
    set_safeguards(operator, approver, **{minimum: 3})
    assert (period(pings), is_pending(pending)) == (1, True)

    set_safeguards(operator, **{minimum: 5})
    assert period(pings) == 5
    set_safeguards(operator, **{minimum: usual + 1})
    assert not is_pending(pending)
    set_safeguards(operator, approver, **{minimum: usual})
    assert isinstance(edit(operator, pings, schedule="0 3 * * *"), Policy)
    assert (period(pings), is_approved(pings)) == (usual, True)
    assert Entry.objects.get(action="policy.lapse").details == {"minimum_days": 5, "waived_days": usual}
    assert "type Ping" in Message.objects.get(event="policy.waiver_lapsed").body

    api, url = api_of(operator), f"/api/v1/policies/{pings.pk}/"
    assert api.get(url).json()["waiver_lapsed"]
    assert api.post(f"{url}renew/", {"reason": WHY}).status_code == 202
    approve(approver, Request.objects.latest("pk"))
    assert (period(pings), is_approved(pings), api.get(url).json()["waiver_lapsed"]) == (1, True, False)
    with pytest.raises(Conflict, match="needs no renewal"):
        renew_policy(operator, pings.pk, reason=WHY)


def test_a_request_outlives_other_changes_until_it_would_do_more(operator, approver):
    billing = policy(operator, approver, table="dlq", queue="billing", keep="7y")
    default = policy(operator, approver, table="dlq", keep="1y")
    cancelled, mail = ask(operator, failure_reason="Cancelled"), ask(operator, queue="mail")
    twin, removal = ask(operator, queue="MAIL", keep="90d"), delete_policy(operator, billing.pk, reason=WHY)
    assert warnings(mail) == ["DLQ, queue mail: jobs stay 60 days instead of 1 year"]

    edit(operator, default, keep="2y")
    approve(approver, mail)
    assert [is_pending(each) for each in (cancelled, removal, twin)] == [True, True, False]
    approve(approver, edit(operator, default, keep="90d"))
    assert [is_pending(each) for each in (cancelled, removal)] == [True, False]
    approve(approver, edit(operator, billing, keep="45d"))
    with pytest.raises(Conflict, match="would now do more"):
        approve(approver, cancelled)

    sms = ask(operator, queue="sms")
    edit(operator, default, export_keep="7y")
    assert not is_pending(sms)  # its approver was never told that it takes this promise away


def test_a_request_of_an_earlier_release_is_still_approved(operator, approver):
    shield = policy(operator, approver, table="dlq", queue="billing", enabled=False)
    after = {"table": "dlq", "queue": None, "keep": "60d", "schedule": None, "time_zone": "UTC"}
    terms = {
        "policy": None,
        "before": None,
        "after": after | {"enabled": True, "export": False},
        "dlq_policies": [{"id": shield.pk, "queue": "billing", "keep": "30d", "enabled": False}],
    }
    request = open_request(operator, kind="policy", terms=terms, reason=WHY)
    assert warnings(request) == []
    approve(approver, request)
    assert is_approved(Policy.objects.get(queue=""))


def test_a_full_table_takes_no_more_policies_but_its_own_can_be_changed(operator, approver):
    waiting = ask(operator, "archive", **PINGS)
    Policy.objects.bulk_create(
        Policy(table="archive", queue=f"q{n}", keep="30d", conditions_digest=digest_of(Conditions(f"q{n}")))
        for n in range(MOST_POLICIES + 1)
    )
    first, second = Policy.objects.all()[:2]
    assert edit(operator, first, keep="10d").keep == "10d"
    delete_policy(operator, first.pk)
    for attempt in (lambda: ask(operator, "archive", queue="more"), lambda: approve(approver, waiting)):
        with pytest.raises(Conflict, match="at most 250"):
            attempt()
    delete_policy(operator, second.pk)
    assert approve(approver, waiting).state == State.APPROVED
