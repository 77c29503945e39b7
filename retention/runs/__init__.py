"""Runs: their states, frozen rows and pacing. `engine` is the batch protocol."""
