"""Triggers that record every committed change to the job tables, which login made it, and for which intent.

They fire as the transaction commits. That also lets a test keep the console's writes waiting there.
"""

from tests.support.installation import wait_for

CONSOLE_LOGIN = "console"
# The probe puts the time of each intent in this setting of the session that is to write.
INTENT_SETTING = "witness.intent"
_GATE = 7

_SCRIPT = f"""
CREATE ROLE {CONSOLE_LOGIN} LOGIN SUPERUSER;
CREATE TABLE public.witnessed (
    number bigserial, transaction bigint, by_console boolean, intent timestamptz,
    table_name text, old jsonb, new jsonb
);
CREATE FUNCTION public.witness() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$
BEGIN
    IF session_user = '{CONSOLE_LOGIN}' THEN
        PERFORM pg_advisory_xact_lock_shared({_GATE});
    END IF;
    INSERT INTO public.witnessed (transaction, by_console, intent, table_name, old, new)
    VALUES (
        txid_current(), session_user = '{CONSOLE_LOGIN}',
        current_setting('{INTENT_SETTING}', true)::timestamptz, TG_TABLE_NAME, to_jsonb(OLD), to_jsonb(NEW)
    );
    RETURN NULL;
END $$;
"""


def install(server):
    server.query(_SCRIPT)
    for table in ("JobsHot", "JobsDLQ", "JobsArchive"):
        server.query(
            f'CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON chokaq."{table}"'
            " DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.witness()"
        )


def keep_pruned_rows(console):
    """The console forgets the listed rows of an archive cleanup as it goes. The checker still needs them."""
    console.query(
        "CREATE TABLE pruned (LIKE runs_frozenrow);"
        " CREATE RULE keep AS ON DELETE TO runs_frozenrow DO ALSO INSERT INTO pruned VALUES (OLD.*)"
    )


class CommitGate:
    """Shut from the start."""

    def __init__(self, server):
        self._connection = server.connect()
        self._connection.execute(f"SELECT pg_advisory_lock({_GATE})")

    def wait_for_a_commit(self):
        waiting = f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = {_GATE} AND NOT granted"
        wait_for(lambda: self._connection.execute(waiting).fetchone(), "a write to reach its commit")

    def open(self):
        self._connection.close()
