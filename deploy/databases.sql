-- Run by sqlcmd each time the Compose stack starts. It takes the password from its environment.
IF SUSER_ID('retention') IS NULL
    CREATE LOGIN retention WITH PASSWORD = '$(CONSOLE_DATABASE_PASSWORD)', CHECK_POLICY = OFF;
ELSE
    ALTER LOGIN retention WITH PASSWORD = '$(CONSOLE_DATABASE_PASSWORD)';
GO

IF DB_ID('retention') IS NULL
    CREATE DATABASE retention COLLATE SQL_Latin1_General_CP1_CI_AS;
IF DB_ID('sample_jobs') IS NULL
    CREATE DATABASE sample_jobs;
GO

-- Pages must not wait for the worker's transactions.
IF EXISTS (SELECT 1 FROM sys.databases WHERE name = 'retention' AND is_read_committed_snapshot_on = 0)
    ALTER DATABASE retention SET READ_COMMITTED_SNAPSHOT ON WITH ROLLBACK IMMEDIATE;
GO

ALTER AUTHORIZATION ON DATABASE::retention TO retention;
ALTER AUTHORIZATION ON DATABASE::sample_jobs TO retention;
GO
