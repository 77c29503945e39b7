PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest
SLOW := journey or servers or faults or microsoft or large
# Slow tests spend much of their time waiting. A file stays in one process, which starts its servers once.
IN_PAIRS := -n 2 --dist loadfile
# Starts a throwaway PostgreSQL for the command, unless RETENTION_TEST_POSTGRES_URL names one.
WITH_POSTGRES := bash .ci/with-postgres
# More arguments for the demo, pytest or the benchmark: make test ARGS="tests/audit -x"
ARGS ?=

.PHONY: help demo install test large lint races journeys servers faults soak benchmark benchmark-history \
	benchmark-causes benchmark-erasure benchmark-outage benchmark-policies test-mssql messages screenshots pictures pins

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: $(VENV)/.product ## Serve the whole product on a sample job store
	$(BIN)/python manage.py demo $(ARGS)

install: $(VENV)/.everything ## Install the product, every extra and the test tools

test: install ## The quick tests
	$(PYTEST) -n auto -m "not ($(SLOW))" $(ARGS)

large: install ## The tests that take over a second, such as those with big inputs
	$(PYTEST) -n auto -m large $(ARGS)

lint: install ## Ruff, mypy, the import rules and missing migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

races: install ## The tests of concurrent changes, with the console database on PostgreSQL
	$(WITH_POSTGRES) sh -c 'RETENTION_TEST_CONSOLE_URL=$$RETENTION_TEST_POSTGRES_URL exec "$$@"' - \
		$(PYTEST) -m races $(ARGS)

journeys: install ## Browser tests (needs Chromium)
	$(WITH_POSTGRES) $(PYTEST) $(IN_PAIRS) -m journey $(ARGS)

servers: install ## Tests with real processes and servers (needs PostgreSQL, nginx and SeaweedFS)
	$(WITH_POSTGRES) $(PYTEST) $(IN_PAIRS) -m "servers and not (journey or faults)" $(ARGS)

faults: install ## A short seeded set of crashes and freezes (needs PostgreSQL)
	$(WITH_POSTGRES) $(PYTEST) -n 2 -m faults --deselect tests/faults/test_soak.py $(ARGS)

soak: install ## 2,000 random faults
	RETENTION_TEST_SOAK=2000 $(PYTEST) -n 4 -v tests/faults/test_soak.py $(ARGS)

benchmark: install ## Deletes, holds, restores and pages against their targets (needs PostgreSQL and Chromium)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks $(ARGS)

benchmark-history: install ## Audit search, trace, verification and report at a million entries (needs PostgreSQL)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.audit $(ARGS)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.trace $(ARGS)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.period_report $(ARGS)

benchmark-causes: install ## Indexing, search and the causes page at a million rows (needs PostgreSQL and Chromium)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.causes $(ARGS)

benchmark-erasure: install ## An erasure's scan of a million exported rows against verify_export (needs PostgreSQL)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.erasure $(ARGS)

benchmark-outage: install ## The probe and an approval while the job store hangs (needs PostgreSQL)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.outage $(ARGS)

benchmark-policies: install ## A cleanup under 200 policies against under one (needs PostgreSQL)
	$(WITH_POSTGRES) $(BIN)/python -m benchmarks.policies $(ARGS)

test-mssql: install ## Every test, on Microsoft SQL Server as job store and console database (needs Docker)
	$(WITH_POSTGRES) bash .ci/with-mssql $(PYTEST) $(ARGS)

messages: install ## Update and compile the Russian catalogue (needs gettext)
	$(BIN)/python manage.py makemessages --locale ru --no-obsolete --add-location file \
		--ignore tests --ignore benchmarks --ignore docs --ignore build --ignore '*data'
	$(BIN)/python manage.py compilemessages --locale ru --ignore $(VENV)

screenshots: install ## Save a picture of each page that the browser tests open, in screenshots/
	RETENTION_TEST_SCREENSHOTS=$(CURDIR)/screenshots $(WITH_POSTGRES) $(PYTEST) -m journey $(ARGS)

pictures: install ## Take the README's pictures again from the demo
	$(BIN)/python -m tests.journeys.readme_pictures

pins: ## Work out constraints.txt again from pyproject.toml (needs uv; ARGS=--upgrade for newer versions)
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.everything: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@ $(VENV)/.product
