"""The job store on SQL Server, where the queue itself runs."""
