"""A new cause, or a fixed one that returns, needs attention and is announced once."""

from datetime import timedelta

import pytest
from django.utils import timezone

from retention.causes import news
from retention.causes.models import Index, RootCause
from retention.causes.services import mark_causes
from retention.causes.summaries import overview, refresh_overview
from retention.dashboard.attention import needing_attention
from retention.notifications.models import Message
from tests.support.causes import cause_id, index, trace

pytestmark = pytest.mark.django_db

CAUSE = cause_id(trace())


def fail(queue, frame="Acme.Mail.Sender.Send", age=timedelta()):
    queue.add("dlq", age=age, error_details=trace(frame=frame))


def attention(actor):
    return [item.title for item in needing_attention(actor, [], []) if item.icon == "dlq"]


def titles():
    return list(Message.objects.order_by("pk").values_list("title", flat=True))


def test_a_new_cause_is_announced_once_by_its_id_and_needs_attention_until_marked(queue, operator):
    fail(queue, "Acme.Old.Run", timedelta(days=9))
    for _twice in range(2):
        fail(queue)
        index()

    [message] = Message.objects.all()
    assert (message.body, message.path) == (f"New: {CAUSE}", f"/dlq/causes/{CAUSE}/")
    assert message.title == "Jobs are failing for a new cause"
    assert attention(operator) == ["New cause: InvalidOperationException"]
    mark_causes(operator, [CAUSE], mark="known")
    assert attention(operator) == []


def test_a_fixed_cause_returns_once_for_each_fix(queue, operator):
    fail(queue, age=timedelta(days=9))
    index()
    fail(queue, age=timedelta(minutes=5))  # before the fix, though indexed after it
    mark_causes(operator, [CAUSE], mark="fixed")
    index()
    assert (titles(), attention(operator)) == ([], [])

    for fixes in (1, 2):
        for _twice in range(2):
            fail(queue)
            index()
        assert titles() == ["A fixed cause of failures has returned"] * fixes
        assert attention(operator) == ["A fixed cause has returned: InvalidOperationException"]
        mark_causes(operator, [CAUSE], mark="fixed")
        assert attention(operator) == []


@pytest.mark.parametrize(("mark", "age"), [("known", timedelta()), ("fixed", timedelta(days=-400))])
def test_a_known_cause_or_a_row_from_the_future_is_no_return(queue, operator, mark, age):
    fail(queue, age=timedelta(days=9))
    index()
    mark_causes(operator, [CAUSE], mark=mark)
    fail(queue, age=age)
    index()

    assert (titles(), attention(operator)) == ([], [])


def test_many_at_once_share_a_message_and_a_few_items(queue, operator):
    for number in range(30):
        fail(queue, f"Acme.Step{number}.Run")
    index()

    assert titles() == ["30 causes of failures need a look"]
    assert attention(operator)[5:] == ["25 more causes are new or have returned"]


def test_a_stream_of_them_waits_for_the_next_hour(queue):
    for number in range(news.MESSAGES_AN_HOUR + 3):
        fail(queue, f"Acme.Step{number}.Run")
        index()
    assert len(titles()) == news.MESSAGES_AN_HOUR

    Message.objects.update(created_at=timezone.now() - timedelta(hours=2))
    Index.objects.update(overview_at=None)
    refresh_overview()

    assert titles()[news.MESSAGES_AN_HOUR :] == ["3 causes of failures need a look"]


def test_nothing_is_judged_while_the_index_is_far_behind(queue, operator, monkeypatch):
    fail(queue, age=timedelta(hours=1))
    index()
    Message.objects.all().delete()
    RootCause.objects.update(was_new=False)
    monkeypatch.setattr(news, "FAR_BEHIND", 0)
    fail(queue)

    news.look_for_news(overview().causes)
    assert (titles(), attention(operator)) == ([], [])

    index()
    assert len(titles()) == len(attention(operator)) == 1
