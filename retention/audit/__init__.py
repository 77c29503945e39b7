"""The audit history: an append-only hash chain, its checkpoints and its review pages."""
