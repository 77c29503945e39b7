import sys

from retention.config.environment import bad_setting, env

RETENTION_METRICS_TOKEN = env.str("RETENTION_METRICS_TOKEN", "")
if 0 < len(RETENTION_METRICS_TOKEN) < 16:
    raise bad_setting(
        "RETENTION_METRICS_TOKEN", "write 16 or more random characters. Make some with: openssl rand -hex 32"
    )

RETENTION_LOG_AUDIT = env.bool("RETENTION_LOG_AUDIT", False)

_on_terminal = sys.stderr is not None and sys.stderr.isatty()
_format = env.choice("RETENTION_LOG_FORMAT", ("json", "text"), "text" if _on_terminal else "json")
_level = env.choice("RETENTION_LOG_LEVEL", ("debug", "info", "warning", "error"), "info").upper()

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "retention.config.log_format.JsonLines"},
        "text": {"()": "retention.config.log_format.TextLines"},
    },
    "filters": {"crashes": {"()": "retention.config.log_format.Crashes"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _format}},
    # Libraries stay at WARNING whatever is asked: below it they log SQL parameters and signed URLs.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "retention": {"level": _level},
        # Switched by its own setting, whatever the level.
        "retention.audit.entries": {"level": "INFO"},
        "approvals": {"level": _level},
        "django": {"handlers": [], "level": "WARNING"},
        # Our own line for each request already has the status.
        "django.request": {"filters": ["crashes"]},
        "waitress.queue": {"level": "ERROR"},
        # Its warnings quote webhook addresses, which are secrets.
        "apprise": {"level": "CRITICAL"},
    },
}
