# The console with a SQL Server of its own. docs/how-to/deploy.md has the steps.
# Settings and the two passwords go in .env, beside this file.
name: retention-console

x-sql-server-image: &sql-server-image mcr.microsoft.com/mssql/server:2022-latest

x-console: &console
  build: .
  env_file:
    - path: .env
      required: false
  # Defaults, for what .env does not set. The console refuses a setting beside its _FILE form, and Compose
  # cannot leave a line out, so the default then goes under an unused name.
  environment:
    - "${RETENTION_DATABASE_URL_FILE:+UNUSED_}RETENTION_DATABASE_URL=${RETENTION_DATABASE_URL:-\
      Server=sqlserver;Database=retention;User ID=retention;\
      Password=${CONSOLE_DATABASE_PASSWORD};TrustServerCertificate=True}"
    # An empty database for `sample_store`.
    - "${RETENTION_STORE_URL_FILE:+UNUSED_}RETENTION_STORE_URL=${RETENTION_STORE_URL:-\
      Server=sqlserver;Database=sample_jobs;User ID=retention;\
      Password=${CONSOLE_DATABASE_PASSWORD};TrustServerCertificate=True}"
    - ${RETENTION_PUBLIC_URL_FILE:+UNUSED_}RETENTION_PUBLIC_URL=${RETENTION_PUBLIC_URL:-http://127.0.0.1:8000}
    # The server listens on all of its container's addresses, but is published on loopback only.
    - ${RETENTION_ALLOW_HTTP_FILE:+UNUSED_}RETENTION_ALLOW_HTTP=${RETENTION_ALLOW_HTTP:-true}
    # These may come from the shell as well as from .env.
    - RETENTION_DATABASE_URL_FILE=${RETENTION_DATABASE_URL_FILE:-}
    - RETENTION_STORE_URL_FILE=${RETENTION_STORE_URL_FILE:-}
    # .env holds it, and the console has no use for it.
    - MSSQL_SA_PASSWORD=
  volumes:
    - console-data:/data
    # For the files that _FILE settings name.
    - ./secrets:/secrets:ro
  tmpfs:
    - /tmp
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  stop_grace_period: 40s

services:
  web:
    <<: *console
    command: [serve, --bind, "0.0.0.0:8000", --no-worker]
    ports:
      - "127.0.0.1:8000:8000"
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *console
    command: [qcluster]
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, retention-console, qcluster, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

  migrate:
    <<: *console
    command: [migrate]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck: {disable: true}

  databases:
    image: *sql-server-image
    entrypoint: [/opt/mssql-tools18/bin/sqlcmd, -S, sqlserver, -U, sa, -C, -b, -i, /databases.sql]
    environment:
      SQLCMDPASSWORD: ${MSSQL_SA_PASSWORD:?set it in .env}
      CONSOLE_DATABASE_PASSWORD: ${CONSOLE_DATABASE_PASSWORD:?set it in .env}
    volumes:
      - ./deploy/databases.sql:/databases.sql:ro
    depends_on:
      sqlserver: {condition: service_healthy}

  sqlserver:
    image: *sql-server-image
    environment:
      ACCEPT_EULA: "Y"
      # Express may be used in production, up to 10 GB a database.
      MSSQL_PID: ${MSSQL_PID:-Express}
      MSSQL_SA_PASSWORD: ${MSSQL_SA_PASSWORD:?set it in .env}
      SQLCMDPASSWORD: ${MSSQL_SA_PASSWORD:?set it in .env}
    volumes:
      - sqlserver-data:/var/opt/mssql
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/mssql-tools18/bin/sqlcmd, -U, sa, -C, -b, -Q, SELECT 1]
      interval: 10s
      timeout: 10s
      retries: 10
      start_period: 60s

volumes:
  console-data:
  sqlserver-data:
