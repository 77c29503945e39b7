"""`make benchmark`. Each figure is a ratio within this run. The exit status says if all met their targets."""

import argparse
import sys

from benchmarks import neighbours, pages, speed
from benchmarks.stores import SHAPES, sample

PARTS = ("speed", "neighbours", "pages")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to delete, out of twice as many")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    options = parser.parse_args()
    met = []
    for kind in options.tables:
        with sample(kind, 2 * options.rows) as large, sample(kind, options.rows // 5) as small:
            if "speed" in options.only:
                met.append(speed.measure(large, small, options.repeats))
            if "neighbours" in options.only and kind == "archive":
                met.append(neighbours.measure(large, options.repeats))
            if "pages" in options.only:
                met.append(pages.measure(large, small, options.repeats))
    sys.exit(0 if all(met) else "\nA target was missed.")


main()
