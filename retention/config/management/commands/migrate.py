from typing import Any

from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from retention.config.console_database import check_options, lift_limits
from retention.config.startup import prepare_data_folder
from retention.core.commands import ConsoleCommand
from retention.keys.keyring import ensure_keys


class Command(ConsoleCommand, migrate.Command):
    help = (
        "Creates or upgrades the console database, the data folder and its keys. Never touches the job store."
    )

    def execute(self, *args: Any, **options: Any) -> str | None:
        # Before Django's checks, which already open the database.
        if _changes_things(options):
            prepare_data_folder()
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        check_options(is_new=not MigrationRecorder(connection).has_table())
        lift_limits()
        super().handle(*args, **options)
        if _changes_things(options) and not options["app_label"]:
            ensure_keys()


def _changes_things(options: dict[str, Any]) -> bool:
    return not (options["plan"] or options["check_unapplied"])
