"""The process that the supervisor starts: the head of a django-q2 cluster, and the chores' clock."""

import gc
import os
import signal
import sys
from typing import Any

from retention.core.loading import set_up_django
from retention.worker import link
from retention.worker.link import Report


def _die_with_supervisor(lifeline: int) -> None:
    """Fork a small process that kills this whole group once the supervisor is gone, however it went."""
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)


def _pass_on_sigterm(**_: Any) -> None:
    """Finish the batch in flight: the supervisor hears of the signal, and winds the cluster down in order."""
    signal.signal(signal.SIGTERM, lambda *_: link.send(Report.TERMINATED))


def _run() -> None:
    # These need Django to be set up.
    from django import db
    from django.urls import get_resolver
    from django.utils.module_loading import autodiscover_modules
    from django_q import signals
    from django_q.cluster import Cluster

    from retention.worker.broker import HEARTBEAT_TASK
    from retention.worker.chores import CHORES
    from retention.worker.scheduler import run_chores

    def began(**_: Any) -> None:
        link.send(Report.BUSY)

    def ended(**_: Any) -> None:
        link.send(Report.IDLE)

    def collected(task: dict[str, Any], **_: Any) -> None:
        if task["name"] == HEARTBEAT_TASK:
            link.send(Report.HEARTBEAT)

    signals.post_spawn.connect(_pass_on_sigterm)
    signals.pre_execute.connect(began)
    signals.post_execute_in_worker.connect(ended)
    signals.post_execute.connect(collected)
    autodiscover_modules("chores")
    # A notification links to a page. Each worker would import them all while it held the console's lock.
    get_resolver().check()

    # The cluster forks, so it starts before any thread or connection exists.
    db.connections.close_all()
    # A batch's many tuples would set off collections again and again, each walking all of Django.
    gc.freeze()
    gc.set_threshold(50_000)
    # A thread that fetches the next page needs the interpreter for a moment after each packet.
    sys.setswitchinterval(0.0002)
    cluster = Cluster()
    cluster.start()
    _pass_on_sigterm()
    threads = run_chores(CHORES, while_alive=cluster.sentinel.is_alive)
    if link.stop_requested():
        cluster.stop()
        for thread in threads:
            thread.join()


def main() -> None:
    reports, stop, lifeline = map(int, sys.argv[1:])
    _die_with_supervisor(lifeline)
    link.connect(reports=reports, stop=stop)
    set_up_django()
    _run()
    # A normal exit would wait for the cluster's processes. The supervisor sees to those.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
