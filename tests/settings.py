"""The product's settings, in a scratch data folder and with quick password hashing."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

from tests.support.scratch import keep_in_memory

# Container images often forbid caching bytecode, and every start would then compile the tests again.
sys.dont_write_bytecode = False
# With Python's own threshold of 700, collecting garbage takes a large share of the tests' time.
gc.set_threshold(50_000)

keep_in_memory()
_scratch = tempfile.mkdtemp(prefix="retention-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)

# A developer's own variables must never point the tests at a real installation.
for _name in [name for name in os.environ if name.startswith("RETENTION_")]:
    if not _name.startswith("RETENTION_TEST_"):
        del os.environ[_name]
os.environ["RETENTION_DATA_DIR"] = _scratch
os.environ["RETENTION_DUTY_CYCLE"] = "1"
if _console := os.environ.get("RETENTION_TEST_CONSOLE_URL"):
    os.environ["RETENTION_DATABASE_URL"] = _console

from retention.config.settings import *  # noqa: E402, F403
from retention.config.settings import DATABASES  # noqa: E402

DATABASES["default"]["TEST"] = {
    "NAME": f"test_console_{os.getpid()}" if _console else f"{_scratch}/test-console.sqlite3"
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
