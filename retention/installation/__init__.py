"""Telling this console from a copy of it, and its export storage from an empty mount point."""
