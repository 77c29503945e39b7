"""The record of removed files that the storage would not let go of, which stands until they are gone."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from retention.alerts.services import AlertKind, Wording
from retention.audit.recording import serialized
from retention.core.times import not_within
from retention.exports import names, storage
from retention.exports.models import Leftover
from retention.storage.errors import ExportError, StorageUnavailable, VersionsRemain

# A lock lasts days or years, but someone who has just granted a permission should not wait long.
RETRY_AFTER = timedelta(hours=1)
_MOST_NAMED = 5


def explain(*, only_versions: bool) -> Wording:
    if only_versions:
        text = _(
            "Object Lock keeps a version until its retention period or legal hold ends. If there is no lock, "
            "give the console's login s3:ListBucketVersions and s3:DeleteObjectVersion. "
            "The worker tries again every hour."
        )
        return Wording(_("Old versions of removed export files remain in the bucket"), text)
    text = _("Allow the console to delete them. The worker tries again every hour.")
    return Wording(_("Removed export files remain in the storage"), text)


def _words(only_versions: bool, runs: list[int], more: bool) -> Wording:
    wording = explain(only_versions=only_versions)
    named = _("Runs: %(runs)s.") % {"runs": ", ".join([*map(str, runs), *(["…"] if more else [])])}
    return Wording(wording.title, f"{named} {wording.text}", reverse("exports:list"))


LEFT_OVER = AlertKind("export_left_over", _words, stops_work=False)


@contextmanager
def noting(name: str) -> Iterator[None]:
    """Put round the deletion of a file, outside any transaction. An error is recorded, and passed on."""
    try:
        yield
    except StorageUnavailable:  # it says nothing about this file
        raise
    except ExportError as error:
        only_versions = isinstance(error, VersionsRemain)
        facts = {"only_versions": only_versions, "cause": str(error), "tried_at": timezone.now()}
        with serialized():
            Leftover.objects.update_or_create(name=name, run_id=names.run_of_file(name), defaults=facts)
            _update_alerts()
        raise
    forget(name)


def forget(name: str) -> None:
    if (noted := Leftover.objects.filter(name=name)).exists():
        with serialized():
            noted.delete()
            _update_alerts()


def is_hidden(name: str) -> bool:
    """Judged and deleted before: only old versions are left, and they cannot be read to judge again."""
    noted = Leftover.objects.filter(name=name, only_versions=True).exists()
    return noted and name not in storage.files_beside(name)


def due() -> QuerySet[Leftover]:
    return Leftover.objects.filter(not_within("tried_at", RETRY_AFTER)).order_by("tried_at")


def worth_a_warning() -> QuerySet[Leftover]:
    """Not the old versions of a manifest or a record: they hold no rows."""
    return Leftover.objects.exclude(only_versions=True, name__endswith=".json")


def _update_alerts() -> None:
    """One for each way out, not for each export: under a lock, every export that expires joins them."""
    for about, only_versions in (("versions", True), ("files", False)):
        found = worth_a_warning().filter(only_versions=only_versions).order_by("run_id")
        if runs := list(found.values_list("run_id", flat=True).distinct()[: _MOST_NAMED + 1]):
            more = len(runs) > _MOST_NAMED
            LEFT_OVER.report(about, only_versions=only_versions, runs=runs[:_MOST_NAMED], more=more)
        else:
            LEFT_OVER.clear(about)
