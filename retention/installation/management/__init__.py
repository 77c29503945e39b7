"""Django imports this before it sends `post_migrate`."""

from typing import Any

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from retention.installation.services import look_after_migrating


@receiver(post_migrate)
def _look(app_config: Any, **kwargs: Any) -> None:
    # `flush` sends the signal too, with no plan.
    if app_config.label == "installation" and "plan" in kwargs:
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            look_after_migrating()
