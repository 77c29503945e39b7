"""SQL Server connection strings, in SqlClient's form or ODBC's, turned into what mssql-django takes."""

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
    "KeepAlive": (),
    "KeepAliveInterval": (),
    "Connect Timeout": ("Connection Timeout", "Timeout", "Login Timeout"),
    "Failover Partner": (),
    "Column Encryption Setting": ("ColumnEncryption",),
    "User Instance": (),
    "Context Connection": (),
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
    *("MARS_Connection", "AnsiNPW", "AutoTranslate", "QuotedId", "Regional", "UseFMTONLY", "RetryExec"),
    *("GetDataExtensions", "LongAsMax", "VectorTypeSupport", "Description", "SaveFile"),
    *("QueryLog_On", "QueryLogFile", "QueryLogTime", "StatsLog_On", "StatsLogFile"),
    *("KeystoreAuthentication", "KeystorePrincipalId", "KeystoreSecret"),
)
# Keywords that no value makes usable, with the cause.
_REFUSED = {
    ("AttachDBFilename", "Extended Properties", "Initial File Name"): (
        "AttachDBFilename is not supported. Attach the file to a server and write Database=NAME."
    ),
    ("DSN", "FileDSN"): "A DSN is not supported, since it hides the server. Write Server= and Database=.",
    ("ClientCertificate", "ClientKey"): "Signing in with a client certificate is not supported.",
    ("Provider",): "Provider is OLE DB's keyword. Remove it.",
    ("Metadata", "Provider Connection String"): (
        "This is Entity Framework's wrapper. Give only the provider connection string inside it."
    ),
    ("Host", "Username"): (
        "Host and Username are Npgsql's keywords. For PostgreSQL write postgres://USER:PASSWORD@HOST/NAME,"
        " and for SQL Server, Server and User ID."
    ),
    ("Port",): "Write the server's port after a comma: Server=HOST,1433.",
}
# mssql-python reads braces round these as quotes, and SqlClient as part of the value.
_READ_TWO_WAYS = ("server", "address", "addr", "database", "uid", "pwd", "servercertificate", "serverspn")
_STRAY_QUOTE = (
    "It ends with a stray quote or comma, as if copied out of JSON. Remove that."
    " If it is part of the password, put the password in single quotes."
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
_KEYWORD = re.compile(r"\s*([^=;]+?)\s*=\s*")
_END = r"\s*(?:;[;\s]*|\Z)"
# By the character that opens a value. The one that closes it is doubled inside.
_ENCLOSED = {
    '"': re.compile(r'"((?:[^"]|"")*)(")' + _END),
    "'": re.compile(r"'((?:[^']|'')*)(')" + _END),
    "{": re.compile(r"\{((?:[^}]|\}\})*)(\})" + _END),
}
_BARE = re.compile(r"([^;]*?)" + _END)


def _squeeze(word: str) -> str:
    return re.sub(r"[\s_]", "", word).lower()


_KEYWORDS = {_squeeze(word): name for name, others in _SYNONYMS.items() for word in (name, *others)}
_KEYWORDS |= dict.fromkeys(map(_squeeze, _IGNORED), "")
_CAUSES = {_squeeze(word): cause for words, cause in _REFUSED.items() for word in words}


def parse_keywords(text: str) -> list[tuple[str, str]]:
    """A string with Driver is ODBC's, in which braces quote a value."""
    if re.match(r"""["'<]|(?i:connection\s*string\s*=)""", text):
        raise BadAddress("Give the connection string alone, without the JSON, XML or stray quote round it.")
    is_odbc = bool(re.search(r"(?i)(^|;)\s*driver\s*=", text))
    text, position = text.lstrip("; \t"), 0
    pairs: list[tuple[str, str]] = []
    while position < len(text):
        keyword = _KEYWORD.match(text, position)
        if not (keyword and (value := _value(text, keyword, is_odbc))):
            if re.search(r'(;\s*",?|",|["}]")\Z', text):
                raise BadAddress(_STRAY_QUOTE)
            raise BadAddress(
                f"Part {len(pairs) + 1} of the connection string is not Keyword=value. Put a value that"
                " contains ; or starts with a quote or a brace in double quotes, doubling any inside."
            )
        pairs.append((keyword[1], value[0]))
        position = value[1]
    return pairs


def _value(text: str, keyword: re.Match[str], is_odbc: bool) -> tuple[str, int] | None:
    """The value after this keyword, and where the next keyword starts."""
    start = keyword.end()
    opening = text[start : start + 1]
    enclosed = _ENCLOSED[opening].match(text, start) if opening in _ENCLOSED else None
    if opening in ('"', "'") or (opening == "{" and is_odbc):
        return (enclosed[1].replace(enclosed[2] * 2, enclosed[2]), enclosed.end()) if enclosed else None
    if enclosed and _squeeze(keyword[1]) in _READ_TWO_WAYS:
        raise BadAddress(
            f"Braces quote the value of {keyword[1].strip()} in ODBC, but are part of it in SqlClient."
            " Put the value in double quotes, with the braces only if they belong to it."
        )
    bare = _BARE.match(text, start)
    assert bare
    if bare[1].startswith('\\"'):
        raise BadAddress("A quote still has JSON's backslash before it. Remove the backslash.")
    if re.search(r'",?\Z', bare[0]):
        raise BadAddress(_STRAY_QUOTE)
    return bare[1], bare.end()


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
        for name in (
            "HostNameInCertificate",
            "ServerCertificate",
            "ServerSPN",
            "KeepAlive",
            "KeepAliveInterval",
        )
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
    given: dict[str, str] = {}
    repeated, after_password = "", False
    for number, (keyword, value) in enumerate(pairs, 1):
        if value and (cause := _CAUSES.get(_squeeze(keyword))):
            raise BadAddress(cause)
        name = "" if _squeeze(keyword) in _CAUSES else _KEYWORDS.get(_squeeze(keyword))
        if name is None and after_password:
            raise BadAddress(
                f"Part {number} of the connection string has an unknown keyword."
                " Remove it, or put the password in double quotes if it contains a semicolon."
            )
        if name is None:
            raise BadAddress(f"The keyword {keyword[:40]!r} is not known. Correct it or remove it.")
        after_password = after_password or name == "Password"
        if name and given.get(name, value) != value:
            repeated = name
        given[name] = value  # as in SqlClient, the last one wins
    if repeated and "Driver" in given:
        raise BadAddress(
            f"{repeated} is given twice: ODBC takes the first, and SqlClient the last. Keep one."
        )
    return {name: value for name, value in given.items() if name and value}


def _refuse_unsupported(given: dict[str, str]) -> None:
    for name in ("User Instance", "Context Connection"):
        if name in given and _choose(given, name, _YES_OR_NO) == "yes":
            raise BadAddress(f"{name} is not supported. Remove it, and name a server that listens on TCP.")
    if given.get("Column Encryption Setting", "disabled").lower() != "disabled":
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
        if user or password:
            raise BadAddress(
                "Trusted_Connection (Integrated Security) signs in by Kerberos, and would ignore User ID and"
                " Password. Remove it to use that login, or remove the login."
            )
        return "", "", ""  # with no user, mssql-django asks for a trusted connection
    if method not in _WITH_PASSWORD:
        if password:
            raise BadAddress("This Authentication method would ignore the Password. Remove one of them.")
        return user, "", method
    if not user or not password:
        raise BadAddress(
            "Add User ID and Password, or Integrated Security=true, or an Authentication method."
        )
    if password != password.strip() and ";" not in password and "Driver" not in given:
        # mssql-django puts it in braces only for a semicolon.
        raise BadAddress(
            "The driver would drop the space at the start or end of the password. Choose another."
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
