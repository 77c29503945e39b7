from retention.config.environment import env

RETENTION_BATCH_SIZE = env.int("RETENTION_BATCH_SIZE", 1000)
RETENTION_DUTY_CYCLE = env.float("RETENTION_DUTY_CYCLE", 0.5)
RETENTION_LEASE_SECONDS = env.int("RETENTION_LEASE_SECONDS", 60)

Q_CLUSTER = {
    "name": "retention",
    "orm": "default",
    "workers": 4,
    "timeout": 900,
    "retry": 1200,
    "catch_up": False,
    "ack_failures": True,
}
