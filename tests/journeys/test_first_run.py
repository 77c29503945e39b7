from datetime import timedelta

import pytest

from retention.dashboard.gathering import gather
from retention.store.tables import Table
from tests.journeys.tour import tour
from tests.support.browser import check_page
from tests.support.people import person
from tests.support.work import policy

pytestmark = pytest.mark.journey


@pytest.mark.parametrize("connected", [False, True], ids=["no job store", "an empty one"])
def test_every_page_of_a_new_installation(page_of, queue, settings, connected):
    if not connected:
        settings.RETENTION_STORE_URL = ""
    page = page_of(person("founder", "operator", "auditor", "admin"), phone=connected, dark=not connected)
    for table in Table:
        gather(table)

    seen = tour(page, () if connected else ["jobs:dlq", "jobs:archive"])
    assert {"dashboard:store", "policies:new", "audit:list"} <= seen


@pytest.mark.parametrize("device", [{"dark": True}, {"phone": True}], ids=["dark desktop", "phone"])
def test_the_overview_with_awkward_queues(page_of, queue, operator, device):
    queue.add("archive", 300, queue="<i>" + "q" * 252, age=timedelta(days=100), step=timedelta(hours=8))
    for number in range(200):
        queue.add("archive", 1, queue=f"queue {number}")
    policy(operator, queue="queue 7")
    for table in Table:
        gather(table)
    page = page_of(operator, **device)

    page.goto("/")

    page.get_by_text("200 queues have no policy in effect").wait_for()
    check_page(page)
