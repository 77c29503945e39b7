import os
import time
from pathlib import Path

from retention.core import log_context
from retention.worker import pulse


def mark(name):
    with Path(f"{name}.marks").open("a") as marks:
        marks.write(f"{os.getpid()}\n")


def quick(name):
    mark(name)


def batches(name):
    with pulse.watched():
        mark(name)
        while not pulse.stopping():
            pulse.beat()
            time.sleep(0.05)
        time.sleep(0.5)  # the batch in flight
    mark(f"{name}-ended")


def unwatched(name):
    with pulse.watched():
        mark(name)
    while not pulse.stopping():
        time.sleep(0.05)


def failing(name):
    with log_context.bound(run=41):
        int(f"payload of {name}")
