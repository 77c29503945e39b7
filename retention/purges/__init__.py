"""The DLQ browser, purge requests, restores, traces and receipts."""
