"""Looking at jobs: the DLQ browser, one job, and its trace."""
