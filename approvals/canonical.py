"""One spelling of a JSON value, so that it can be hashed and signed."""

import hashlib
import json
from typing import Any


def canonical(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode("ascii")


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()
