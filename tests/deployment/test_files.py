"""Each deployment file passes the linter of the tool that reads it. None of this needs a Docker engine."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.deployment.steps import ROOT, documented
from tests.support.requirements import need

pytestmark = pytest.mark.servers

PASSWORDS = {"MSSQL_SA_PASSWORD": "Aa1-of-the-server", "CONSOLE_DATABASE_PASSWORD": "Aa1-of-the-console"}


def run(tool, *arguments, check=True, **variables):
    done = subprocess.run(
        [need(shutil.which(tool), f"{tool} on PATH"), *arguments],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def compose(tmp_path):
    def config(**options):
        # In an empty folder, so that a developer's own .env plays no part.
        place = ("--project-directory", tmp_path, "--file", "docker-compose.yml")
        nowhere = {"HOME": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
        return run("docker-compose", *place, "config", "--format=json", **nowhere, **options)

    return config


def test_the_compose_file_gives_the_console_settings_that_it_accepts(compose):
    services = json.loads(compose(**PASSWORDS).stdout)["services"]

    for name in ("web", "worker", "sqlserver"):
        assert services[name]["healthcheck"]["test"] and services[name]["volumes"]
    assert [port["host_ip"] for one in services.values() for port in one.get("ports", ())] == ["127.0.0.1"]
    variables = services["web"]["environment"]
    assert PASSWORDS["MSSQL_SA_PASSWORD"] not in variables.values()
    show = (
        "from retention.config import environment, settings;"
        "print(environment.check_names(), settings.DATABASES['default']['PASSWORD'])"
    )
    assert run(sys.executable, "-c", show, **variables).stdout == "[] Aa1-of-the-console\n"


@pytest.mark.parametrize("from_files", [False, True])
def test_the_addresses_in_dot_env_replace_those_of_the_compose_file(compose, tmp_path, from_files):
    given = {
        "RETENTION_DATABASE_URL": "postgres://console@db/own",
        "RETENTION_STORE_URL": "Server=db;Database=Shop;User ID=console;Password=a b#c",
        "RETENTION_PUBLIC_URL": "http://localhost:8000",
    }
    for name, value in given.items():
        (tmp_path / name).write_text(value)
    lines = [f"{name}_FILE={tmp_path / name}" if from_files else f"{name}='{given[name]}'" for name in given]
    (tmp_path / ".env").write_text("\n".join(lines))

    services = json.loads(compose(**PASSWORDS).stdout)["services"]

    show = (
        "from retention.config import settings as s;"
        "print(s.DATABASES['default']['NAME'], s.RETENTION_STORE_URL, s.RETENTION_PUBLIC_URL, sep='\\n')"
    )
    for name in ("web", "worker", "migrate"):
        shown = run(sys.executable, "-c", show, **services[name]["environment"]).stdout.splitlines()
        assert shown == ["own", given["RETENTION_STORE_URL"], given["RETENTION_PUBLIC_URL"]]
        assert "/secrets" in [volume["target"] for volume in services[name]["volumes"]]


def test_a_checkout_on_windows_keeps_the_line_endings_that_linux_needs(tmp_path):
    files = [".ci/run", "manage.py", "Makefile", "Dockerfile", "deploy/databases.sql"]
    git = ("git", "--git-dir", tmp_path / "git", "--work-tree", ROOT, "-c", "core.autocrlf=true")
    run(*git, "init")
    run(*git, "add", *files)
    run(*git, "checkout-index", "--all", f"--prefix={tmp_path}/")

    assert [name for name in files if b"\r" in (tmp_path / name).read_bytes()] == []


def test_on_windows_one_line_points_to_wsl_and_docker():
    start = "import runpy, sys; sys.platform = 'win32'; runpy.run_path('manage.py', run_name='__main__')"
    done = run(sys.executable, "-c", start, "help", check=False)

    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "WSL2 or Docker" in line


@pytest.mark.parametrize("missing", PASSWORDS)
def test_the_compose_file_has_no_default_password(compose, missing):
    done = compose(check=False, **{**PASSWORDS, missing: ""})
    assert done.returncode and missing in done.stderr


def test_the_workflows():
    run("actionlint", *(ROOT / ".github/workflows").iterdir())


def test_the_shell_scripts():
    run("shellcheck", *(ROOT / ".ci").iterdir())


def test_the_alert_rules():
    run("promtool", "check", "rules", "--lint-fatal", "deploy/alerts.yml")
    run("promtool", "test", "rules", "tests/deployment/alerts_test.yml")


def test_the_manuals_prometheus_configuration(tmp_path):
    [example] = documented("docs/how-to/monitor.md", "Metrics")
    (tmp_path / "prometheus.yml").write_text(example)
    run("promtool", "check", "config", "--syntax-only", tmp_path / "prometheus.yml")


def test_the_systemd_unit(tmp_path):
    unit = (ROOT / "deploy/retention-console.service").read_text()
    copy = tmp_path / "retention-console.service"
    copy.write_text(unit.replace("/opt/retention-console/bin/retention-console", sys.executable))

    # It only warns of a setting that it cannot read.
    assert copy.name not in run("systemd-analyze", "verify", "--man=no", copy).stderr
