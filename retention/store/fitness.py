"""Whether the configured job store is fit for the console, for `check_store` and the first-run page."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from retention.store.connection import open_store
from retention.store.errors import StoreError, StoreMisshapen, StoreReadOnly, StoreUnavailable
from retention.store.rows import Finding, Level, StoreIdentity

# Every check reads a catalog or a table of three rows.
TIME_LIMIT_SECONDS = 10


@dataclass(frozen=True)
class Fitness:
    findings: list[Finding]
    identity: StoreIdentity | None = None  # unknown while the store or its tables cannot be read

    @property
    def level(self) -> Level:
        """That of the worst finding. The console works with warnings, and not with an error."""
        return max((finding.level for finding in self.findings), key=list(Level).index)


def examine_store() -> Fitness:
    """Changes nothing, and raises no StoreError: a store that cannot be opened is a finding too."""
    try:
        with open_store(time_limit=TIME_LIMIT_SECONDS) as store:
            findings = [Finding("connection", Level.OK, _("The job store answers.")), *store.check()]
            try:
                return Fitness(findings, store.identity())
            except (StoreMisshapen, StoreReadOnly):
                if Fitness(findings).level is not Level.ERROR:
                    raise
                return Fitness(findings)
    except StoreUnavailable as error:
        fix = _("Check that the server is up, and the address, login and encryption in RETENTION_STORE_URL.")
        return Fitness([Finding("connection", Level.ERROR, str(error), fix)])
    except StoreError as error:
        return Fitness([Finding("connection", Level.ERROR, str(error))])
