"""The job store on PostgreSQL, for the fault tests and the benchmarks."""
