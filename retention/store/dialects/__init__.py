"""What each engine does in its own way. `drivers.DIALECTS` says which serves an address."""
