import os
import random
from collections import Counter

import pytest

from tests.faults.site import Site

_FAILED = pytest.StashKey[bool]()


def pytest_configure():
    # Drawn before `-n` starts its processes, which inherit it.
    if not os.environ.get("RETENTION_TEST_SEED"):
        os.environ["RETENTION_TEST_SEED"] = str(random.randrange(10**6))


def pytest_report_header():
    return [f"RETENTION_TEST_SEED={os.environ['RETENTION_TEST_SEED']}"] * (
        "RETENTION_TEST_SOAK" in os.environ
    )


def pytest_terminal_summary(terminalreporter):
    if "RETENTION_TEST_SOAK" not in os.environ:
        return
    totals = Counter()
    for report in terminalreporter.getreports("passed"):
        totals.update(dict(report.user_properties).get("soak", {}))
    terminalreporter.section(f"Passed with RETENTION_TEST_SEED={os.environ['RETENTION_TEST_SEED']}")
    for name, count in sorted(totals.items(), key=lambda total: (total[0].startswith(" "), total[0])):
        terminalreporter.line(f"{count:7,}  {name}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    item.stash[_FAILED] = item.stash.get(_FAILED, False) or report.failed
    return report


@pytest.fixture(scope="session")
def _standing_sites():
    sites = []
    yield sites
    for site in sites:
        site.close()


@pytest.fixture
def site(request, _standing_sites, tmp_path_factory):
    """Slow to set up, so tests share one until a failure leaves it in doubt, or it needs other storage."""
    bucket = request.getfixturevalue("s3_bucket") if getattr(request, "param", "") == "bucket" else None
    if _standing_sites and _standing_sites[0].bucket != bucket:
        _standing_sites.pop().close()
    if not _standing_sites:
        _standing_sites.append(Site(tmp_path_factory.mktemp("site"), bucket))
    yield _standing_sites[0]
    bugs = _standing_sites[0].logged_bugs()
    if bugs or request.node.stash[_FAILED]:
        site = _standing_sites.pop()
        site.close()
        print(
            f"The logs are in {site.folder}. That of the workers ends with:\n{site.log.read_text()[-6000:]}"
        )
    assert not bugs, bugs[0]
