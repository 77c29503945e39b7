"""Export files: written and read back before a delete, verified and read for a restore."""
