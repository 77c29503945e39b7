"""Everything that is found by its name rather than imported. Each feature may have these modules.

    request_kinds  registers the feature's kinds of request
    receivers      connects to the signals of the features below it
    chores         declares periodic work; only the worker imports these
    urls           its pages and its API; listed in `config.urls`

Django adds `models`, `migrations`, `templatetags` and `management/commands`.
Tasks are named in `worker.queue`, and the job store's dialects in `store.drivers`.
"""

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.utils.module_loading import autodiscover_modules

from retention.config.console_database import limit_waits


class Config(AppConfig):
    name = "retention.config"

    def ready(self) -> None:
        connection_created.connect(limit_waits)
        autodiscover_modules("request_kinds", "receivers")
