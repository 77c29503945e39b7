"""The rules: policies, safeguards, holds and the pinned job store."""
