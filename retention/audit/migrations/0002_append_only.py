"""The database refuses to change or remove entries, or the words by which they are found.

SQLite drops a table's triggers when a migration rebuilds it: such a migration must create them again.
"""

from django.db import migrations

TABLES = ("audit_entry", "audit_word")
REFUSAL = "The audit history is append-only."


def sqlite():
    refuse = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
    for table in TABLES:
        yield f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}"
        yield f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}"
        # INSERT OR REPLACE removes the old row without firing the delete trigger.
        yield (
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
            f"WHEN EXISTS (SELECT 1 FROM {table} WHERE id = NEW.id) {refuse}"
        )


def postgresql():
    yield (
        "CREATE FUNCTION audit_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"RAISE EXCEPTION '{REFUSAL}' USING ERRCODE = 'integrity_constraint_violation'; END $$"
    )
    for table in TABLES:
        yield (
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change()"
        )
        # Otherwise a session could skip it by setting session_replication_role.
        yield f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {table}_append_only"


def microsoft():
    for table in TABLES:
        yield (
            f"CREATE TRIGGER {table}_append_only ON {table} INSTEAD OF UPDATE, DELETE AS "
            f"BEGIN THROW 51000, '{REFUSAL}', 1; END"
        )
    # TRUNCATE fires no trigger, but is refused on a table that a foreign key refers to. This one stays empty.
    yield (
        "CREATE TABLE audit_no_truncate (id int NOT NULL PRIMARY KEY, "
        "entry_id bigint NULL REFERENCES audit_entry (id), word_id bigint NULL REFERENCES audit_word (id))"
    )


def guard(apps, schema_editor):
    statements = {"sqlite": sqlite, "postgresql": postgresql, "microsoft": microsoft}
    for statement in statements[schema_editor.connection.vendor]():
        schema_editor.execute(statement, params=None)


def create_head(apps, schema_editor):
    apps.get_model("audit", "ChainHead").objects.using(schema_editor.connection.alias).get_or_create(pk=1)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    # No way back: `migrate audit zero` would drop the history.
    operations = [migrations.RunPython(guard), migrations.RunPython(create_head)]
