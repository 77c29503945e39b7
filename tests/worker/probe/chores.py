import time
from datetime import timedelta
from pathlib import Path

from retention.worker.chores import chore
from retention.worker.queue import enqueue
from tests.worker.probe import tasks


@chore(every=timedelta(seconds=0.3))
def take_orders():
    tasks.mark("tick")
    for order in sorted(Path().glob("*.order")):
        task, name = order.stem.split(".")
        enqueue(f"{tasks.__name__}.{task}", name)
        order.unlink()


@chore(every=timedelta(seconds=0.3))
def never_ends():
    if Path("hang").exists():
        tasks.mark("hung")
        time.sleep(3600)


@chore(every=timedelta(seconds=2))
def always_fails():
    tasks.mark("failed")
    raise RuntimeError("as it always does")
