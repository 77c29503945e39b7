"""Runs: their authority, frozen rows, journal, batch loop and pacing."""
