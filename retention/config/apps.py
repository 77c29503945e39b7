from django.apps import AppConfig
from django.db.backends.signals import connection_created

from retention.config.console_database import limit_waits


class Config(AppConfig):
    name = "retention.config"

    def ready(self) -> None:
        connection_created.connect(limit_waits)
