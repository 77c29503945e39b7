"""RETENTION_DATABASE_URL, RETENTION_STORE_URL and RETENTION_STORE_SCHEMA, as start-up reads them."""

import ctypes
import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from retention.config.settings import databases
from retention.store import drivers

SQL_SERVER = "Server=db;Database=console;User ID=console;Password=hunter2"


@pytest.fixture
def load(monkeypatch, tmp_path):
    def load(**variables):
        monkeypatch.delenv("RETENTION_DATABASE_URL", raising=False)
        for name, value in {"DATA_DIR": tmp_path, **variables}.items():
            monkeypatch.setenv(f"RETENTION_{name}", str(value))
        return runpy.run_path(databases.__file__)

    return load


def test_by_default_the_console_is_a_file_and_there_is_no_store(load, tmp_path):
    folder = tmp_path / "100%25 odd?"
    found = load(DATA_DIR=folder)
    assert found["DATABASES"]["default"]["NAME"] == str(folder / "console.sqlite3")
    assert found["DATABASES"]["default"]["OPTIONS"]["transaction_mode"] == "IMMEDIATE"
    assert (found["RETENTION_STORE_URL"], found["RETENTION_STORE_SCHEMA"]) == ("", "chokaq")


@pytest.mark.parametrize(
    ("address", "engine", "driver"),
    [
        ("postgres://console@db/console", "django.db.backends.postgresql", None),
        ("mssql://console:hunter2@db/console", "mssql", "mssql_python"),
        (SQL_SERVER, "mssql", "mssql_python"),
        (f"{SQL_SERVER};Driver=ODBC Driver 18 for SQL Server", "mssql", None),
    ],
)
def test_the_console_on_a_server(load, address, engine, driver):
    console = load(DATABASE_URL=address)["DATABASES"]["default"]
    assert (console["ENGINE"], console["NAME"], console["HOST"]) == (engine, "console", "db")
    assert console["OPTIONS"].get("python_driver") == driver


def test_the_job_store_is_never_one_of_djangos_databases(load):
    assert list(load(STORE_URL=SQL_SERVER)["DATABASES"]) == ["default"]


def test_both_addresses_can_come_from_files(load, tmp_path):
    (secret := tmp_path / "secret").write_text(f"{SQL_SERVER}\n")
    found = load(DATABASE_URL_FILE=secret, STORE_URL_FILE=secret)
    assert found["DATABASES"]["default"]["PASSWORD"] == "hunter2"
    assert found["RETENTION_STORE_URL"] == SQL_SERVER


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://console:hunter2@db/console"),
        ("DATABASE_URL", "postgres://console:hunter2@db"),
        ("STORE_URL", "hunter2"),
        ("STORE_URL", f"{SQL_SERVER};Encrypt=hunter2"),
        ("STORE_SCHEMA", "a]; DROP TABLE hunter2"),
    ],
)
def test_a_bad_value_is_one_line_that_names_the_setting(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=rf"\ARETENTION_{name}: .+\Z") as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_the_store_cannot_be_the_consoles_own_file(load, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="console's own file"):
        load(STORE_URL=f"sqlite:///{tmp_path}/console.sqlite3")


def test_a_missing_driver_names_the_extra(load, monkeypatch):
    monkeypatch.setattr(drivers, "find_spec", lambda module: None)
    with pytest.raises(ImproperlyConfigured, match=r"retention-console\[mssql\]"):
        load(DATABASE_URL=SQL_SERVER)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs the libraries")
def test_a_missing_system_library_names_its_package(load, monkeypatch):
    real = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name: real(name.replace("libltdl", "libabsent")))
    with pytest.raises(ImproperlyConfigured, match="apt-get install libltdl7"):
        load(DATABASE_URL=SQL_SERVER)
