from datetime import timedelta

import pytest

from approvals.models import Request
from retention.purges.freezing import prepare
from retention.runs.models import Pacing, Run
from tests.support.browser import check_page, press, see, settle
from tests.support.people import person
from tests.support.work import finish, one_slice, pending_purge

pytestmark = pytest.mark.journey

LONG = "q" * 255
_CENTRE_OF_TALLEST_BAR = """(canvas) => {
    const chart = Chart.getChart(canvas), values = chart.data.datasets[0].data;
    return chart.getDatasetMeta(0).data[values.indexOf(Math.max(...values))].getCenterPoint();
}"""


@pytest.mark.usefixtures("small_batches")
def test_a_spike_is_purged_from_the_chart_and_partly_restored(page_of, queue, operator, approver):
    spike = queue.add("dlq", 25, queue=LONG, type=LONG, age=timedelta(days=45))
    others = queue.add("dlq", 3, queue=LONG, type=LONG, age=timedelta(days=100), step=timedelta(days=10))
    page, phone = page_of(operator), page_of(approver, phone=True, dark=True)

    page.goto("/dlq/")
    page.get_by_role("link", name="Timeline and groups").click()
    check_page(page)
    page.locator("canvas").click(position=page.locator("canvas").evaluate(_CENTRE_OF_TALLEST_BAR))
    page.get_by_role("link", name="Remove the filter From").wait_for()
    page.get_by_role("link", name="Timeline and groups").click()
    page.get_by_role("navigation", name="Group by").get_by_role("link", name="Queue").click()
    page.locator("#by-queue[aria-current]").wait_for()
    page.get_by_role("link", name="Purge", exact=True).click()
    see(page, "It can be undone")
    page.get_by_label("Skip the export").check()
    see(page, "It cannot be undone")
    check_page(page)
    page.get_by_label("Skip the export").uncheck()
    page.get_by_label("Why should these jobs go?").fill("<b>Resent</b>")
    press(page, "Request the purge")
    see(page, "Being prepared")
    request = Request.objects.get()
    prepare(request.pk)

    phone.goto(request.get_absolute_url())
    phone.get_by_text("Sample jobs, from the oldest").click()
    check_page(phone)
    press(phone, "Approve purge of 25 jobs")
    see(phone, "You approved the request")

    run = Run.objects.get()
    page.goto(run.get_absolute_url())
    one_slice(run, seconds=0)
    see(page, "10 of 25")
    check_page(page)
    press(page, "Pause")
    press(page, "Resume")
    see(page, "You resumed the run")
    finish(run)
    assert queue.ids("dlq") == set(others)

    page.get_by_role("link", name="Restore rows").click()
    page.locator("#preview").get_by_text("25", exact=True).wait_for()
    page.get_by_label("Job ids").fill("\n".join(spike[:2]))
    page.locator("#preview").get_by_text("2", exact=True).wait_for()
    check_page(page)
    page.get_by_label("Why are these jobs needed?").fill("Two were not resent")
    press(page, "Restore these jobs")
    see(page, "The restore is queued")
    finish(Run.objects.latest("pk"))
    assert queue.ids("dlq") == {*others, *spike[:2]}
    for url in ("/runs/", run.get_absolute_url()):
        phone.goto(url)
        check_page(phone)


def test_triage_and_pacing_on_a_phone(page_of, queue):
    ids = queue.add("dlq", 3, queue=LONG, type=LONG, step=timedelta(hours=1), payload="<i>" + "x" * 100_000)
    me = person("on_call", "operator", "payload_reader")
    pending_purge(me)
    page = page_of(me, phone=True, dark=True)

    page.goto("/dlq/")
    settle(page)
    page.get_by_label("Tick this page").check()
    page.get_by_label(f"Tick job {ids[0]}").uncheck()
    check_page(page)
    press(page, "Purge the ticked")
    see(page, "already lists 2 jobs")
    assert page.get_by_label("Job ids").input_value().split() == [ids[2], ids[1]]
    check_page(page)

    page.goto("/dlq/")
    page.get_by_role("link", name=ids[0]).click()
    press(page, "Reveal")
    see(page, "<i>xxx")
    check_page(page)

    page.goto("/pacing/")
    page.get_by_text("Add a window").click()
    page.get_by_label("Sat", exact=True).check()
    page.get_by_label("Opens at").fill("22:00")
    page.get_by_label("Closes at").fill("06:00")
    press(page, "Save the pacing")
    see(page, "The pacing is saved")
    check_page(page)
    assert Pacing.current().windows == [{"days": [5], "start": "22:00", "end": "06:00"}]


def test_a_purge_is_requested_without_javascript(page_of, queue, operator):
    ids = queue.add("dlq", 2)
    page = page_of(operator, java_script_enabled=False)
    page.goto("/dlq/")
    page.get_by_label(f"Tick job {ids[0]}").check()
    press(page, "Purge the ticked")
    with page.context.expect_page() as opened:
        press(page, "Preview in a new tab")
    see(opened.value, "It can be undone")
    page.get_by_label("Why should these jobs go?").fill("Resent")
    press(page, "Request the purge")
    see(page, "Being prepared")
    assert Request.objects.get().terms["filter"] == {"ids": ids[:1]}
