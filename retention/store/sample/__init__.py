"""A job store to try the console on: the queue's tables, filled with a made-up year."""

from retention.store.sample.filling import SampleSize, create_sample

__all__ = ["SampleSize", "create_sample"]
