import io

import pytest
from django.core.management import CommandError, call_command

from retention.audit.actions import PIN_STORE
from retention.audit.models import Entry
from retention.store.pin import pinned
from tests.support.queue import Queue

pytestmark = pytest.mark.django_db


@pytest.fixture
def output():
    return io.StringIO()


@pytest.fixture
def check_store(output):
    return lambda *arguments: call_command("check_store", *arguments, stdout=output)


def test_looking_pins_nothing(queue, check_store, output):
    check_store()
    assert "will be pinned on first use" in output.getvalue()
    assert pinned() is None


def test_a_warning_comes_with_its_fix_and_is_no_failure(queue, check_store, output):
    queue.drop_index("dlq", "Date")
    check_store()
    assert f'Fix: CREATE INDEX "IX_{queue.schema}_JobsDLQ_Date"' in output.getvalue()


def test_another_store_fails_until_it_is_accepted(queue, check_store, output, settings, tmp_path):
    check_store("--accept")
    first = pinned()
    settings.RETENTION_STORE_URL = Queue(f"sqlite:///{tmp_path}/other.db").create().url
    with pytest.raises(CommandError):
        check_store()
    assert "check_store --accept" in output.getvalue()
    assert pinned() == first

    check_store("--accept")
    check_store()
    assert pinned().database.endswith("other.db")
    assert Entry.objects.filter(action=PIN_STORE.code).count() == 2


def test_a_store_of_the_wrong_shape_is_not_accepted(queue, check_store):
    queue.execute(f"DROP TABLE {queue.name('dlq')}")
    with pytest.raises(CommandError, match="not accepted"):
        check_store("--accept")
    assert pinned() is None


@pytest.mark.parametrize(("url", "words"), [("", "is not set"), ("sqlite:///{}/absent.db", "does not exist")])
def test_no_store_is_one_line(settings, tmp_path, check_store, output, url, words):
    settings.RETENTION_STORE_URL = url.format(tmp_path)
    with pytest.raises(CommandError, match=rf"\A.*{words}.*\Z"):
        check_store()
    assert output.getvalue() == ""


def test_grants_are_printed_before_there_is_a_store(settings, check_store, output):
    settings.RETENTION_STORE_URL, settings.RETENTION_STORE_SCHEMA = "", "jobs"
    check_store("--print-grants")
    assert "DENY INSERT, UPDATE, DELETE ON [jobs].[JobsHot]" in output.getvalue()
