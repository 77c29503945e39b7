from pathlib import Path

import pytest

from tests.journeys.tour import tour
from tests.support.browser import sign_in
from tests.support.demo import running_demo
from tests.support.installation import Api

pytestmark = pytest.mark.journey

MAIN_PAGES = {
    *(
        "dashboard:overview",
        "dashboard:store",
        "requests:inbox",
        "requests:detail",
        "runs:detail",
        "runs:pacing",
    ),
    *("policies:detail", "policies:edit", "safeguards:detail", "holds:detail", "jobs:dlq", "jobs:job"),
    *("purges:new", "exports:detail", "receipts:detail", "restores:new", "jobs:trace", "audit:thread"),
    *("causes:detail", "jobs:archive", "searches:list"),
    *("erasures:list", "erasures:new", "erasures:detail", "erasures:rows", "erasures:certificate"),
    *("accounts:people", "accounts:invite", "notifications:list"),
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    real = {"RETENTION_DATABASE_URL": f"sqlite:///{folder / 'real.sqlite3'}"}
    with running_demo(folder, **real) as demo:
        yield demo
        demo.process.terminate()
        assert demo.process.wait(60) == 0
    assert not Path(demo.variables["RETENTION_DATA_DIR"]).exists()
    assert [name for name in ("data", "store.sqlite3", "real.sqlite3") if (folder / name).exists()] == []


def test_it_opens_with_policies_finished_runs_and_a_pending_purge(demo):
    def manage(*args):
        return demo.installation.manage(*args, RETENTION_DATABASE_URL="", **demo.variables).stdout

    api = Api(demo.installation.url, manage("issue_token", "auditor").strip())
    runs = api.get("runs/")["results"]

    assert set(demo.passwords) == {"operator", "approver", "auditor", "admin"}
    assert {policy["table"] for policy in api.get("policies/")["results"]} == {"archive", "dlq", "metrics"}
    assert {run["kind"] for run in runs if run["state"] == "succeeded" and run["deleted"]} == {
        "cleanup",
        "erasure",
        "purge",
    }
    [erasure] = api.get("erasures/")["results"]
    assert (erasure["state"], erasure["erased"]) == ("succeeded", erasure["found"])
    assert all(erasure["erased"].values()) and erasure["remaining"]["held"]
    [pending] = api.get("requests/?state=pending")["results"]
    assert (pending["kind"], pending["state"], pending["row_count"] > 1000) == ("purge", "pending", True)
    trends = [cause["trend"] for cause in api.get("dlq/causes/")["results"]]
    assert (pending["id"], trends.count("new"), trends.count("growing")) == (6, 1, 1)
    assert "intact" in manage("verify_audit")


@pytest.mark.parametrize("device", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_every_page_that_its_people_can_reach(demo, open_page, device):
    page, seen = open_page(demo.installation.url, **device), set()
    for name in ("operator", "auditor", "admin"):
        sign_in(page, name, demo.passwords[name])
        seen |= tour(page, seen - {"accounts:people"})

    assert MAIN_PAGES - seen == set()
