"""The overview, the first-run checklist, health and metrics."""
