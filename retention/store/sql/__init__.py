"""What the dialects share: predicates, reads and the shape of a connection."""
