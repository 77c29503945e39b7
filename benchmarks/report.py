"""Printing a figure: the median of its repeats, their spread, and whether it meets its target."""

import statistics
import time
from collections.abc import Sequence


def spread(values: Sequence[float], digits: int = 2) -> str:
    median = f"{statistics.median(values):,.{digits}f}"
    return (
        median if len(values) == 1 else f"{median} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
    )


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def elapsed(began: float) -> None:
    print(f"  [{time.monotonic() - began:,.0f} s so far]", flush=True)


def figure(name: str, values: Sequence[float], unit: str, digits: int = 0) -> None:
    print(f"  {name:<52} {spread(values, digits)} {unit}", flush=True)


def ratio(
    name: str,
    ours: Sequence[float],
    theirs: Sequence[float] | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> bool:
    """Each repeat is divided by its own rival, which ran next to it. True unless it misses a target."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)] if theirs else ours
    median = statistics.median(ratios)
    met = (at_least is None or median >= at_least) and (at_most is None or median <= at_most)
    target = f"at least {at_least}" if at_least else f"at most {at_most}" if at_most else ""
    verdict = f"   target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"  {name:<52} {spread(ratios)} times{verdict}", flush=True)
    return met
