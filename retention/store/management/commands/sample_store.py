from argparse import ArgumentParser, ArgumentTypeError
from functools import partial
from typing import Any

from tqdm import tqdm

from retention.core.commands import ConsoleCommand
from retention.store.sample import SampleSize, create_sample

# There is at most one sample metric bucket a second, and a year has 31.5 million.
MOST_BUCKETS = 10_000_000
MOST_JOBS = 1_000_000_000


class Command(ConsoleCommand):
    help = "Creates the queue's tables in an empty job store, and fills them with a made-up year."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for table, default in SampleSize()._asdict().items():
            parser.add_argument(
                f"--{table}",
                type=partial(_row_count, most=MOST_BUCKETS if table == "metrics" else MOST_JOBS),
                default=default,
                metavar="N",
                help=f"Rows in that table (default {default:,}).",
            )
        parser.add_argument("--seed", type=int, help="Make the same jobs each time.")
        parser.add_argument(
            "--plain", action="store_true", help="Write short errors in place of whole stack traces."
        )

    def handle(self, *args: Any, seed: int | None, plain: bool, **options: Any) -> None:
        size = SampleSize(*(options[table] for table in SampleSize._fields))
        # disable=None shows the bar on a terminal only.
        with tqdm(total=sum(size), unit=" rows", unit_scale=True, leave=False, disable=None) as bar:
            create_sample(size, seed=seed, plain=plain, progress=bar.update)
        self.stdout.write(
            f"Created the queue's tables: {size.archive:,} archived jobs, {size.dlq:,} in the DLQ,"
            f" {size.metrics:,} metric buckets and {size.hot:,} active jobs."
        )


def _row_count(text: str, most: int) -> int:
    if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
        raise ArgumentTypeError(f"write a whole number from 0 to {most}")
    return int(text)
