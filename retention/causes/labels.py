"""What is stored, logged or linked names a cause by its id alone. Pages look its label up here."""

from collections.abc import Collection

from retention.causes.models import RootCause
from retention.core.bulk import PARAMETERS_PER_QUERY, chunks


def known_causes(ids: Collection[str]) -> dict[str, RootCause]:
    return {
        cause.pk: cause
        for part in chunks(ids, PARAMETERS_PER_QUERY)
        for cause in RootCause.objects.filter(pk__in=part)
    }


def labels_of(ids: Collection[str]) -> dict[str, str]:
    """On one line each. An id that no cause has stands for itself."""
    labels = {
        id: " \u00b7 ".join(filter(None, (cause.exception, cause.frame)))
        for id, cause in known_causes(ids).items()
    }
    return {id: labels.get(id, id) for id in ids}
