"""What is answered while the index differs from the DLQ."""

import pytest

from retention.causes.models import Index
from retention.causes.reads import with_causes
from retention.store.connection import open_store
from retention.store.filters import Filter, Selection
from retention.store.sql.texts import TextReads
from retention.store.tables import Table
from tests.support.causes import cause_id, index, trace
from tests.support.people import api_of, browser_of
from tests.support.reading import form_values, words

CAUSE = cause_id(trace())


@pytest.mark.parametrize("route", ["dlq/", "dlq/groups/"])
def test_an_answer_by_cause_says_whether_it_is_whole(queue, viewer, route):
    def completeness(query=f"?causes={CAUSE}"):
        answer = api_of(viewer).get(f"/api/v1/{route}{query}").json()
        return answer.get("complete"), answer.get("unindexed")

    queue.add("dlq", 3, error_details=trace())
    assert (completeness(), completeness("")) == ((False, 3), (None, None))
    index()
    assert completeness() == (True, 0)


def test_a_hold_by_cause_takes_an_edited_row_from_committed_data(queue, operator, monkeypatch):
    ids = queue.add("dlq", 3, error_details=trace())
    index()
    queue.execute(f'UPDATE {queue.name("dlq")} SET "Queue" = ? WHERE "Id" = ?', "other", ids[0])
    with open_store() as store:
        for queues, found in (((), ["mail", "mail", "other"]), (("mail",), ["mail", "mail"])):
            rows = with_causes(store).scan(Selection(Table.DLQ, Filter(queues, causes=(CAUSE,))), limit=9)
            assert sorted(row.queue for row in rows) == found
    texts_of, committed = TextReads.texts_of, []

    def watched(*args, **options):
        committed.append(options["committed"])
        return texts_of(*args, **options)

    monkeypatch.setattr(TextReads, "texts_of", watched)
    form = browser_of(operator).get("/holds/new/", {"table": "dlq", "causes": CAUSE})
    assert (sorted(form_values(form)["ids"][0].split()), committed) == (sorted(ids), [True])


@pytest.mark.parametrize("changed", ["rules", "store"])
def test_an_index_on_another_basis_lists_nothing(queue, viewer, settings, changed):
    queue.add("dlq", 3, error_details=trace())
    index()
    api, browser = api_of(viewer), browser_of(viewer)
    assert "InvalidOperationException" in words(browser.get("/dlq/causes/"))
    if changed == "rules":
        settings.RETENTION_LIBRARY_PREFIXES = ["Acme.Zed"]
    else:
        Index.objects.update(basis=f"{Index.current().basis[:-1]}x")

    for route in ("causes/", "causes/?queues=mail", f"groups/?causes={CAUSE}"):
        answer = api.get(f"/api/v1/dlq/{route}").json()
        assert (answer["results"], answer["unindexed"]) == ([], 3)
    assert "InvalidOperationException" not in words(browser.get("/dlq/causes/"))
    index()
    assert len(api.get("/api/v1/dlq/causes/").json()["results"]) == 1
