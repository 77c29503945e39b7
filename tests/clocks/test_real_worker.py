"""A running installation whose host's clock jumps, while the job store's stays right."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests

from tests.support.installation import Installation, wait_for
from tests.support.queue import Queue

pytestmark = pytest.mark.servers

SCRAPE_TOKEN = "a-token-that-only-prometheus-knows"


def test_a_year_ahead_for_a_while_loses_nothing_and_needs_no_restart(tmp_path):
    days_ahead = tmp_path / "days-ahead"

    def set_clock(days):
        (tmp_path / "next").write_text(str(days))
        (tmp_path / "next").replace(days_ahead)

    def alerted():
        scrape = requests.get(
            f"{site.url}/metrics", headers={"Authorization": f"Bearer {SCRAPE_TOKEN}"}, timeout=60
        )
        scrape.raise_for_status()
        return 'retention_alerts{kind="clocks_disagree"} 1' in scrape.text

    def approved(request):
        request = operator.wait(f"requests/{request['id']}/", "pending")
        return approver.post(f"requests/{request['id']}/approve/", {"digest": request["digest"]})

    def next_run():
        return datetime.fromisoformat(operator.get(f"policies/{policy['id']}/")["next_run_at"])

    def exported():
        return set(site.data.rglob("run-1/*"))

    set_clock(0)
    variables = {
        "PYTHONPATH": str(Path(__file__).parent / "site"),
        "DAYS_AHEAD_FILE": str(days_ahead),
        "RETENTION_METRICS_TOKEN": SCRAPE_TOKEN,
    }
    with Installation(tmp_path, **variables) as site:
        queue = Queue(site.env["RETENTION_STORE_URL"]).create()
        ids = set(queue.add("dlq", 5))
        site.set_up(olga=["operator"], anna=["approver"])
        site.serve()
        operator, approver = site.api("olga"), site.api("anna")
        approved(operator.post("purges/", {"filter": {"all_queues": True}, "reason": "Fixed upstream"}))
        operator.wait("runs/1/", "succeeded")
        operator.post("runs/1/restore/", {"reason": "A mistake"})
        operator.wait("runs/2/", "succeeded")
        schedule = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
        terms = {"table": "dlq", "keep": "30d", "schedule": schedule, "reason": "Agreed retention"}
        approved(operator.post("policies/", terms))
        [policy] = operator.get("policies/")["results"]
        planned, files = next_run(), exported()
        assert files and not alerted()

        set_clock(400)
        assert operator.send("GET", "runs/").status_code == 401
        wait_for(alerted, "the alert")
        wait_for(lambda: "Run 3: succeeded" in site.log.read_text(), "the cleanup that fell due")
        set_clock(0)

        wait_for(lambda: not alerted(), "the alert to clear")
        wait_for(lambda: next_run() < planned + timedelta(days=1), "the schedule to return")
        assert (next_run(), queue.ids("dlq"), exported()) == (planned, ids, files)
        wait_for(lambda: requests.get(f"{site.url}/readyz", timeout=60).ok, "the console to be ready")
        assert "The chore" not in site.log.read_text()
