"""The two-person rule. Features register kinds of request; this package knows nothing of jobs."""
