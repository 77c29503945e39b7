from typing import Any

from retention.config.environment import bad_setting, env

# SQL Server locks the whole table once one statement holds about 5,000 row locks.
RETENTION_BATCH_SIZE = env.whole_number("RETENTION_BATCH_SIZE", 1000, least=1, most=4000)
RETENTION_LEASE_SECONDS = env.whole_number("RETENTION_LEASE_SECONDS", 60, least=1, most=3600)
RETENTION_DUTY_CYCLE = env.float("RETENTION_DUTY_CYCLE", 0.5)
if not 0 < RETENTION_DUTY_CYCLE <= 1:
    raise bad_setting("RETENTION_DUTY_CYCLE", "write a number above 0 and up to 1, such as 0.5.")

Q_CLUSTER: dict[str, Any] = {
    "name": "retention",
    "orm": "default",
    "broker_class": "retention.worker.broker.WakeUpBroker",
    # One for each table that can be cleaned at once, and one to prepare requests.
    "workers": 4,
    # A task fetched early would wait here while another machine stands idle.
    "queue_limit": 1,
    "poll": 0.1,
    # A last resort: the supervisor kills a silent worker after one lease.
    "timeout": 3600,
    "retry": 3660,
    "save_limit": -1,
    "scheduler": False,
    "cache": "process",
}
