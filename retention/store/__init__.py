"""The job store: the queue's own database. All SQL sent to it lives in this package."""
