"""Asking for a purge of the DLQ, and freezing its rows."""
