import pytest

from retention.dashboard.gathering import gather
from retention.store.tables import Table
from tests.support.people import browser_of
from tests.support.queue import Queue

pytestmark = pytest.mark.django_db


def page(actor, path="/store/checks/"):
    response = browser_of(actor).get(path)
    assert response.status_code == 200
    return response.text


def test_with_no_store_it_says_how_to_set_one(viewer, settings):
    settings.RETENTION_STORE_URL = ""

    text = page(viewer, "/store/")

    assert "RETENTION_STORE_URL=" in text
    assert "DENY" in text


def test_a_missing_index_comes_with_the_statement_that_makes_it(queue, viewer):
    assert "CREATE INDEX" not in page(viewer)
    queue.execute('DROP INDEX "IX_chokaq_JobsArchive_Date"')

    assert "CREATE INDEX" in page(viewer)


def test_a_different_store_is_named(queue, viewer, settings, tmp_path):
    gather(Table.DLQ)
    assert "different job store" not in page(viewer)
    settings.RETENTION_STORE_URL = Queue(f"sqlite:///{tmp_path / 'other.sqlite3'}").create().url

    assert "check_store --accept" in page(viewer)


def test_a_bad_address_is_explained_without_its_password(viewer, settings):
    settings.RETENTION_STORE_URL = "Server=;Password=hunter2hunter2;Colour=blue"

    text = page(viewer, "/store/") + page(viewer)

    assert "cannot be used yet" in text
    assert "hunter2" not in text
