"""Which earlier addresses count as the pinned job store."""

from dataclasses import asdict

import pytest

from retention.core.actors import SHELL
from retention.store.pin import accept, is_pinned
from retention.store.rows import StoreIdentity


@pytest.fixture
def after(db):
    """Accepts addresses in turn ("b+" with --moved), and gives those that then count."""
    addresses = {host: StoreIdentity(host, "jobs", "chokaq", "2025-01-31 00:00:00.0000000") for host in "abc"}

    def after(steps):
        for step in steps.split():
            accept(SHELL, addresses[step[0]], moved=step.endswith("+"))
        return "".join(name for name, identity in addresses.items() if is_pinned(asdict(identity)))

    return after


@pytest.mark.parametrize(
    ("steps", "counted"),
    [("", ""), ("a a+", "a"), ("a b b", "b"), ("a b b+", "ab"), ("a b+ c+", "abc"), ("a b+ c", "c")],
)
def test_only_a_stated_move_carries_an_address_over(after, steps, counted):
    assert after(steps) == counted
