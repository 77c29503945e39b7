"""The dialect and the driver that a database entry needs. Settings import this, before Django is set up."""

import ctypes
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from retention.store.addresses import POSTGRES, SQL_SERVER, SQLITE
from retention.store.connection_strings import BadAddress

# Named rather than imported: a dialect imports its driver, and those are extras. Each has a `connect`.
DIALECTS = {
    SQLITE: "retention.store.dialects.sqlite",
    POSTGRES: "retention.store.dialects.postgres",
    SQL_SERVER: "retention.store.dialects.sql_server",
}

# What Microsoft's ODBC driver links to, with its package on Debian and on Red Hat.
_ODBC = {"libodbc.so.2": ("libodbc2", "unixODBC")}
_MSSQL_PYTHON = {
    "libltdl.so.7": ("libltdl7", "libtool-ltdl"),
    "libkrb5.so.3": ("libkrb5-3", "krb5-libs"),
    "libgssapi_krb5.so.2": ("libgssapi-krb5-2", "krb5-libs"),
}


def dialect_of(database: Mapping[str, Any]) -> ModuleType:
    return import_module(DIALECTS[database["ENGINE"]])


def require_driver(database: Mapping[str, Any]) -> None:
    if database["ENGINE"] == POSTGRES:
        _require_modules("postgres", "psycopg")
        _load("psycopg")
    elif database["ENGINE"] == SQL_SERVER:
        bundled = "python_driver" in database["OPTIONS"]
        # mssql-django imports pyodbc whichever driver is used.
        drivers = ["pyodbc", "mssql_python"] if bundled else ["pyodbc"]
        _require_modules("mssql", "mssql", *drivers)
        if sys.platform == "linux":
            _require_libraries(_ODBC | _MSSQL_PYTHON if bundled else _ODBC)
        for driver in drivers:
            _load(driver)


def _require_modules(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise BadAddress(
                f"The driver {module} is not installed. Run: pip install 'retention-console[{extra}]'"
            )


def _require_libraries(libraries: Mapping[str, tuple[str, str]]) -> None:
    for library, (debian, red_hat) in libraries.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            raise BadAddress(
                f"The SQL Server driver needs the system library {library}."
                f" Run: apt-get install {debian} (or dnf install {red_hat})"
            ) from None


def _load(module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        cause = str(error).strip().partition("\n")[0]
        raise BadAddress(f"The driver {module} cannot be loaded: {cause}") from None
