"""Holds, which keep rows whatever else says that they may go."""
