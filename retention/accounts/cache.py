"""A cache in the console database, so that a rate limit holds across processes and machines.

Django's own database cache needs a set-up command, evicts live entries when it is flooded, and unpickles
whatever its table holds, which would let someone who can write to the database run code on the host.
"""

import hashlib
import pickle
from base64 import b64decode, b64encode
from datetime import UTC, datetime
from typing import Any

from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.core.signing import BadSignature, Signer
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from retention.accounts.models import CacheEntry
from retention.core.times import TOLERANCE

_SALT = "retention.accounts.cache"


def _dead() -> Q:
    """A lockout from a clock that ran ahead must not last until that time comes."""
    now = timezone.now()
    return Q(expires_at__lte=now) | Q(written_at__gt=now + TOLERANCE)


class SharedCache(BaseCache):
    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)

    def get(self, key: Any, default: Any = None, version: int | None = None) -> Any:
        entry = self._live(key, version).first()
        if entry is None:
            return default
        try:
            return pickle.loads(b64decode(Signer(salt=_SALT).unsign(entry.value)))
        except BadSignature:
            return default

    def add(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        """Of several callers at once, exactly one succeeds: allauth's locks rest on that."""
        digest = self._digest(key, version)
        try:
            with transaction.atomic():
                CacheEntry.objects.filter(_dead(), key=digest).delete()
                CacheEntry.objects.create(key=digest, **self._fields(value, timeout))
        except IntegrityError:
            return False
        return True

    def set(self, key: Any, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> None:
        CacheEntry.objects.update_or_create(self._fields(value, timeout), key=self._digest(key, version))

    def touch(self, key: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        return bool(self._live(key, version).update(expires_at=self._expiry(timeout)))

    def delete(self, key: Any, version: int | None = None) -> bool:
        return bool(self._live(key, version).delete()[0])

    def clear(self) -> None:
        CacheEntry.objects.all().delete()

    def _digest(self, key: Any, version: int | None) -> str:
        return hashlib.sha256(self.make_key(key, version).encode()).hexdigest()

    def _live(self, key: Any, version: int | None) -> QuerySet[CacheEntry]:
        entries = CacheEntry.objects.filter(key=self._digest(key, version))
        return entries.exclude(_dead())

    def _expiry(self, timeout: Any) -> datetime | None:
        moment = self.get_backend_timeout(timeout)
        return None if moment is None else datetime.fromtimestamp(moment, UTC)

    def _fields(self, value: Any, timeout: Any) -> dict[str, Any]:
        signed = Signer(salt=_SALT).sign(b64encode(pickle.dumps(value)).decode())
        return {"value": signed, "written_at": timezone.now(), "expires_at": self._expiry(timeout)}
