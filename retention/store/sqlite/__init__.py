"""The job store on SQLite, for the demo and the tests."""
