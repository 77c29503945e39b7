"""The period report: one document for an auditor, built from the audit chain alone."""
