"""Signed documents: the receipt of a run that deleted DLQ rows, and the report on a period."""
