"""The limits that every policy and purge is held to."""
