"""ADO.NET connection strings, as the queue's own appsettings.json has them, turned into ODBC's terms."""

import re
from collections.abc import Iterable
from typing import Any

APPLICATION_NAME = "Retention Console"
# Someone is often waiting for a page. SqlClient's own default is 15.
CONNECT_SECONDS = 10


class BadAddress(ValueError):
    """Says what is wrong and what to write. The caller adds the name of the setting."""


# Each keyword that we act on, with SqlClient's synonyms for it. Case, spaces and underscores do not count.
_SYNONYMS = {
    "Server": ("Data Source", "Address", "Addr", "Network Address"),
    "Database": ("Initial Catalog",),
    "User ID": ("UID", "User"),
    "Password": ("PWD",),
    "Integrated Security": ("Trusted_Connection",),
    "Authentication": (),
    "Encrypt": (),
    "TrustServerCertificate": (),
    "HostNameInCertificate": (),
    "ServerCertificate": (),
    "ServerSPN": (),
    "ApplicationIntent": (),
    "MultiSubnetFailover": (),
    "IPAddressPreference": (),
    "Connect Timeout": ("Connection Timeout", "Timeout"),
    "Failover Partner": (),
    "Column Encryption Setting": (),
    "User Instance": (),
    "Context Connection": (),
    "AttachDBFilename": ("Extended Properties", "Initial File Name"),
    "Network Library": ("Net", "Network"),
    "Driver": (),  # ours: chooses pyodbc, with this ODBC driver
}
# These tune the queue's own client. The console has its own name, timeouts and retries, and no pool.
_IGNORED = (
    *("Application Name", "App", "Workstation ID", "WSID", "Current Language", "Language", "Packet Size"),
    *("Pooling", "Min Pool Size", "Max Pool Size", "Pool Blocking Period", "Connection Reset"),
    *("Load Balance Timeout", "Connection Lifetime", "Command Timeout"),
    *("ConnectRetryCount", "ConnectRetryInterval", "TransparentNetworkIPResolution"),
    *("MultipleActiveResultSets", "Asynchronous Processing", "Async", "Persist Security Info"),
    *("Enlist", "Transaction Binding", "Replication", "Type System Version"),
    *("Attestation Protocol", "Enclave Attestation Url", "Failover Partner SPN"),
)
# SqlClient's name for a method, and ODBC's.
_AUTHENTICATION = {
    "sqlpassword": "SqlPassword",
    "activedirectorypassword": "ActiveDirectoryPassword",
    "activedirectoryserviceprincipal": "ActiveDirectoryServicePrincipal",
    "activedirectoryintegrated": "ActiveDirectoryIntegrated",
    "activedirectorymanagedidentity": "ActiveDirectoryMsi",
    "activedirectorymsi": "ActiveDirectoryMsi",
    "activedirectorydefault": "ActiveDirectoryDefault",
}
_WITH_PASSWORD = ("", "SqlPassword", "ActiveDirectoryPassword", "ActiveDirectoryServicePrincipal")
_YES_OR_NO = {"true": "yes", "yes": "yes", "false": "no", "no": "no"}
_CHOICES = {
    "Encrypt": {**_YES_OR_NO, "mandatory": "yes", "optional": "no", "strict": "strict"},
    "TrustServerCertificate": _YES_OR_NO,
    "MultiSubnetFailover": _YES_OR_NO,
    "ApplicationIntent": {"readwrite": "ReadWrite", "readonly": "ReadOnly"},
    "IPAddressPreference": {name.lower(): name for name in ("IPv4First", "IPv6First", "UsePlatformDefault")},
}
_PAIR = re.compile(
    r"""\s*(?P<keyword>[^=;]+?)\s*=\s*
    (?: "(?P<double>(?:[^"]|"")*)" | '(?P<single>(?:[^']|'')*)' | (?P<bare>(?:[^;"'\s][^;]*?)?) )
    \s*(?:;[;\s]*|\Z)""",
    re.VERBOSE,
)


def _squeeze(word: str) -> str:
    return re.sub(r"[\s_]", "", word).lower()


_KEYWORDS = {_squeeze(word): name for name, others in _SYNONYMS.items() for word in (name, *others)}
_KEYWORDS |= dict.fromkeys(map(_squeeze, _IGNORED), "")


def parse_keywords(text: str) -> list[tuple[str, str]]:
    text, position = text.lstrip("; \t"), 0
    pairs: list[tuple[str, str]] = []
    while position < len(text):
        if not (pair := _PAIR.match(text, position)):
            raise BadAddress(
                f"Part {len(pairs) + 1} of the connection string is not Keyword=value."
                " Put a value that contains ; or starts with a quote in double quotes, doubling any inside."
            )
        if pair["double"] is not None:
            value = pair["double"].replace('""', '"')
        else:
            value = pair["bare"] if pair["single"] is None else pair["single"].replace("''", "'")
        pairs.append((pair["keyword"], value))
        position = pair.end()
    return pairs


def sql_server_database(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """An entry for mssql-django."""
    given = _by_keyword(pairs)
    _refuse_unsupported(given)
    host, port = _server(given.get("Server", ""))
    if not given.get("Database"):
        raise BadAddress("The connection string names no database. Add Database=NAME.")
    # SqlClient encrypts unless told not to. Left to itself, ODBC would replace a broken idle connection.
    odbc = {"Encrypt": "yes", "ConnectRetryCount": "0"}
    odbc |= {name: _choose(given, name, choices) for name, choices in _CHOICES.items() if name in given}
    odbc |= {
        name: given[name]
        for name in ("HostNameInCertificate", "ServerCertificate", "ServerSPN")
        if name in given
    }
    user, password, method = _credentials(given)
    if method:
        odbc["Authentication"] = method
    options: dict[str, Any] = {"connection_timeout": _seconds(given), "connection_retries": 0}
    if driver := given.get("Driver", "").strip("{}"):
        # host_is_server, or mssql-django would address a driver given by its path as FreeTDS.
        options |= {"driver": driver, "host_is_server": True}
        odbc["APP"] = APPLICATION_NAME
        if not user and not method and not driver.startswith("ODBC Driver"):
            # mssql-django asks for this only of a driver that it knows by name.
            odbc["Trusted_Connection"] = "yes"
        if "Failover Partner" in given:
            odbc["Failover_Partner"] = given["Failover Partner"]
    else:
        options["python_driver"] = "mssql_python"
    options["extra_params"] = ";".join(f"{name}={_braced(value)}" for name, value in odbc.items())
    return {
        "ENGINE": "mssql",
        "NAME": given["Database"],
        "USER": user,
        "PASSWORD": password,
        "HOST": f"{host},{port}" if port else host,
        "PORT": "",
        "OPTIONS": options,
    }


def _by_keyword(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    given, after_password = {}, False
    for number, (keyword, value) in enumerate(pairs, 1):
        name = _KEYWORDS.get(_squeeze(keyword))
        if name is None and after_password:
            raise BadAddress(
                f"Part {number} of the connection string has an unknown keyword."
                " Remove it, or put the password in double quotes if it contains a semicolon."
            )
        if name is None:
            raise BadAddress(f"The keyword {keyword[:40]!r} is not known. Correct it or remove it.")
        after_password = after_password or name == "Password"
        given[name] = value  # as in SqlClient, the last one wins
    return {name: value for name, value in given.items() if name and value}


def _refuse_unsupported(given: dict[str, str]) -> None:
    if "AttachDBFilename" in given:
        raise BadAddress(
            "AttachDBFilename is not supported. Attach the file to a server and write Database=NAME."
        )
    for name in ("User Instance", "Context Connection"):
        if name in given and _choose(given, name, _YES_OR_NO) == "yes":
            raise BadAddress(f"{name} is not supported. Remove it, and name a server that listens on TCP.")
    if given.get("Column Encryption Setting", "").lower() == "enabled":
        raise BadAddress("Column Encryption Setting (Always Encrypted) is not supported. Remove it.")
    if given.get("Network Library", "dbmssocn").lower() != "dbmssocn":
        raise BadAddress("Network Library is not supported, except for TCP. Remove it.")
    if "Failover Partner" in given and "Driver" not in given:
        raise BadAddress(
            "Failover Partner needs pyodbc. Add Driver=ODBC Driver 18 for SQL Server, or remove it."
        )


def _server(text: str) -> tuple[str, str]:
    if text.lower().startswith(("(localdb)", "np:", "lpc:", "admin:", "\\\\")):
        raise BadAddress(
            "LocalDB, named pipes, shared memory and admin: are not supported. Write Server=HOST,PORT."
        )
    address, comma, port = (part.strip() for part in re.sub(r"(?i)^tcp:", "", text).partition(","))
    # A string copied out of JSON still has its backslash doubled.
    host, _, instance = address.replace("\\\\", "\\").partition("\\")
    if not host:
        raise BadAddress("The connection string names no server. Add Server=HOST or Server=HOST,PORT.")
    if (comma and not (port.isascii() and port.isdigit() and 0 < int(port) < 65536)) or host.count(":") == 1:
        raise BadAddress("Write the server's port after a comma, from 1 to 65535: Server=HOST,1433.")
    if host.lower() in (".", "(local)"):
        host = "localhost"
    # A port finds the instance by itself.
    return (f"{host}\\{instance}" if instance and not port else host), port


def _credentials(given: dict[str, str]) -> tuple[str, str, str]:
    user, password, method = given.get("User ID", ""), given.get("Password", ""), ""
    integrated = "Integrated Security" in given and (
        _choose(given, "Integrated Security", {**_YES_OR_NO, "sspi": "yes"}) == "yes"
    )
    if "Authentication" in given:
        if integrated:
            raise BadAddress("Authentication and Integrated Security cannot be used together. Remove one.")
        if not (method := _AUTHENTICATION.get(_squeeze(given["Authentication"]), "")):
            raise BadAddress(
                "This Authentication method is not supported (an interactive one needs a person)."
                " Write Sql Password, or Active Directory Managed Identity, Service Principal, Default,"
                " Password or Integrated."
            )
        if method == "ActiveDirectoryDefault" and "Driver" in given:
            raise BadAddress("Authentication=Active Directory Default needs mssql-python. Remove Driver.")
    if integrated:
        return "", "", ""  # with no user, mssql-django asks for a trusted connection
    if method not in _WITH_PASSWORD:
        return user, "", method
    if not user or not password:
        raise BadAddress(
            "Add User ID and Password, or Integrated Security=true, or an Authentication method."
        )
    return user, password, method


def _choose(given: dict[str, str], name: str, choices: dict[str, str]) -> str:
    if (choice := choices.get(given[name].lower())) is None:
        raise BadAddress(f"{name} must be one of: {', '.join(choices)}.")
    return choice


def _seconds(given: dict[str, str]) -> int:
    text = given.get("Connect Timeout", "0")
    if not re.fullmatch(r"[0-9]{1,5}", text):
        raise BadAddress("Connect Timeout must be a whole number of seconds, such as 15.")
    return int(text) or CONNECT_SECONDS  # SqlClient's 0 would wait for ever


def _braced(value: str) -> str:
    return value if re.fullmatch(r"[\w.*/-]+", value) else "{" + value.replace("}", "}}") + "}"
