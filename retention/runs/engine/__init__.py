"""The batch protocol. Read `loop`, then `prepare`, `commit` and `recover`."""
