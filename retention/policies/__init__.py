"""Retention policies: when a table's rows go."""
