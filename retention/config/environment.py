"""Reading RETENTION_* variables."""

import environ

env = environ.FileAwareEnv()
