import pytest

from tests.faults.site import Site

_FAILED = pytest.StashKey[bool]()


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
    """Slow to set up, so tests share one until a failure leaves it in doubt."""
    if not _standing_sites:
        _standing_sites.append(Site(tmp_path_factory.mktemp("site")))
    yield _standing_sites[0]
    if request.node.stash[_FAILED]:
        site = _standing_sites.pop()
        site.close()
        print(
            f"The logs are in {site.folder}. That of the workers ends with:\n{site.log.read_text()[-6000:]}"
        )
