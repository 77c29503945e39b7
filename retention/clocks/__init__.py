"""The time that the host and the job store agree on."""
