"""The history tables as people and the other features name them. Their columns are in `chokaq.py`."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from retention.store import chokaq
from retention.store.schema import TableSpec


class Table(models.TextChoices):
    """What can be cleaned. JobsHot has no member, so no code can name it as a target."""

    ARCHIVE = "archive", _("Archive")
    DLQ = "dlq", _("DLQ")
    METRICS = "metrics", _("Metrics")

    @property
    def spec(self) -> TableSpec:
        return {"archive": chokaq.ARCHIVE, "dlq": chokaq.DLQ, "metrics": chokaq.METRICS}[self]

    @property
    def text_columns(self) -> list[str]:
        """Those that a search and an erasure read."""
        present = {column.name for column in self.spec.columns}
        return [name for name in chokaq.TEXT_COLUMNS if name in present]
