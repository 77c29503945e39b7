"""Working on a run in this process, as a worker would."""

from collections.abc import Iterator
from time import sleep

from django.utils import timezone

from retention.runs.models import Run
from retention.runs.slices import work

_SLICE_SECONDS = 1.0


def drive(run_id: int) -> Iterator[Run]:
    """Yields the run after each short slice until it is no longer active. A worker may take a share."""
    while True:
        work(run_id, _SLICE_SECONDS, requeue=False)
        run = Run.objects.get(pk=run_id)
        yield run
        if not run.is_active:
            return
        if run.lease or run.wake_at > timezone.now():
            sleep(0.2)
