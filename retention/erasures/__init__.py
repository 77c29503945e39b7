"""Erasing one person's data from the DLQ, the archive and every export, and proving it."""
