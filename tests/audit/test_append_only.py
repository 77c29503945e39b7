import pytest
from django.db import DatabaseError, connection, transaction

from retention.audit.models import ChainHead, Entry, Word
from tests.audit.history import write_history

# So that PostgreSQL's triggers are tried too.
pytestmark = pytest.mark.races

COLUMNS = "SELECT * FROM audit_entry WHERE id = 2"
STATEMENTS = {
    "sqlite": [f"INSERT OR REPLACE INTO audit_entry {COLUMNS}"],
    "postgresql": [
        "TRUNCATE audit_entry",
        "TRUNCATE audit_word",
        "SET LOCAL session_replication_role = replica; DELETE FROM audit_entry",
        f"INSERT INTO audit_entry {COLUMNS} ON CONFLICT (id) DO UPDATE SET actor = 'nobody'",
    ],
    "microsoft": ["TRUNCATE TABLE audit_entry", "TRUNCATE TABLE audit_word"],
}


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_entry SET actor = 'nobody' WHERE id = 2",
        "DELETE FROM audit_entry WHERE id = 3",
        "DELETE FROM audit_entry",
        "UPDATE audit_word SET entry_id = 0",
        "DELETE FROM audit_word",
        *STATEMENTS[connection.vendor],
    ],
)
def test_the_database_refuses(db, statement):
    write_history(3)
    before = list(Entry.objects.order_by("id").values()), Word.objects.count()

    with pytest.raises(DatabaseError, match=r"append-only|Cannot truncate"), transaction.atomic():
        connection.cursor().execute(statement)

    assert (list(Entry.objects.order_by("id").values()), Word.objects.count()) == before


@pytest.mark.parametrize("attempt", [1, 2])
def test_a_test_flush_leaves_an_empty_history_that_is_still_guarded(transactional_db, attempt):
    assert [entry.id for entry in write_history(2)] == [1, 2]
    assert ChainHead.objects.get().length == 2
    with pytest.raises(DatabaseError, match="append-only"):
        Entry.objects.all().delete()
