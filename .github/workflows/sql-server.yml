name: Microsoft SQL Server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  whole-suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        version: ["2019", "2022"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test runs the code of earlier releases
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /home/runner/.local/bin/micromamba
      - name: Install the servers and tools that the tests use
        # The runner comes with Chromium. Ubuntu's own package is only a pointer to a snap.
        run: sudo env "PATH=$PATH" bash .ci/install
      - name: Run every test, with SQL Server as job store and console database
        run: PATH="$PATH:/usr/sbin:$PWD/.tools/bin" make test-mssql
        env:
          MSSQL_IMAGE: mcr.microsoft.com/mssql/server:${{ matrix.version }}-latest

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Build the image and start the Compose stack
        run: |
          echo "MSSQL_SA_PASSWORD=Aa1-$(openssl rand -hex 16)" > .env
          echo "CONSOLE_DATABASE_PASSWORD=Aa1-$(openssl rand -hex 16)" >> .env
          docker compose run --rm web sample_store
          docker compose up --detach --wait web worker
          curl --fail --retry 20 --retry-all-errors --retry-delay 3 http://127.0.0.1:8000/readyz
      - if: failure()
        run: docker compose logs
