"""A URL or a pasted connection string becomes the right settings, or one line with no password in it."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mssql.base import DatabaseWrapper
from psycopg.conninfo import conninfo_to_dict

from retention.store.addresses import parse_address
from retention.store.connection_strings import BadAddress

SECRET = "hunter2"
LOGIN = f"Database=Jobs;User ID=console;Password={SECRET}"
DRIVER = "Driver={ODBC Driver 18 for SQL Server}"


def odbc(text):
    """What the driver is handed, by lower-case keyword."""
    database = parse_address(text)
    backend = DatabaseWrapper(database, "test")
    built = backend._build_connection_string(database, database["OPTIONS"].get("driver", ""))
    return backend._parse_extra_params(built)


@pytest.mark.parametrize(
    "text",
    [
        "Server=db,1444;Database=Jobs;User Id=console;Password=p@ss w0rd;TrustServerCertificate=True;",
        "Data Source=tcp:db, 1444; Initial Catalog=Jobs; UID=console; PWD=p@ss w0rd;"
        " Trust Server Certificate=yes",
        ";ADDR=db\\JOBS,1444;;database='Jobs';user=\"console\";pwd=old;pwd=p@ss w0rd ;"
        "trustservercertificate=TRUE",
        "mssql://console:p%40ss%20w0rd@db:1444/Jobs?TrustServerCertificate=yes",
        "Server=db,1444;Database=Jobs;User Id=console;Password=p@ss w0rd;TrustServerCertificate=True;"
        "MultipleActiveResultSets=true;Max Pool Size=200;Application Name=Shop;Persist Security Info=False",
    ],
)
def test_every_spelling_reaches_the_driver_alike(text):
    assert odbc(text) == {
        "server": "db,1444",
        "database": "Jobs",
        "uid": "console",
        "pwd": "p@ss w0rd",
        "encrypt": "yes",
        "trustservercertificate": "yes",
        "connectretrycount": "0",
    }


@pytest.mark.parametrize(
    ("written", "server"),
    [
        ("db\\JOBS", "db\\JOBS"),
        ("db\\\\JOBS", "db\\JOBS"),
        (".\\SQLEXPRESS", "localhost\\SQLEXPRESS"),
        ("(local)", "localhost"),
        ("::1,1433", "::1,1433"),
    ],
)
def test_servers(written, server):
    assert odbc(f"Server={written};{LOGIN}")["server"] == server


def test_a_named_instance_in_a_url():
    assert odbc("mssql://console:x@db%5CJOBS/Jobs")["server"] == "db\\JOBS"


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("Encrypt=False", {"encrypt": "no"}),
        ("Encrypt=Optional", {"encrypt": "no"}),
        ("Encrypt=Mandatory", {"encrypt": "yes"}),
        ("Encrypt=Strict;Host Name In Certificate=*.a.test", {"hostnameincertificate": "*.a.test"}),
        ('Server Certificate="/etc/a;b}.pem"', {"servercertificate": "/etc/a;b}.pem"}),
        ("Application Intent=ReadOnly", {"applicationintent": "ReadOnly"}),
        ("MultiSubnetFailover=True", {"multisubnetfailover": "yes"}),
        ("Trusted_Connection=False", {"trusted_connection": None, "pwd": SECRET}),
        ("KeepAlive=20;KeepAliveInterval=2", {"keepalive": "20", "keepaliveinterval": "2"}),
        ("MARS_Connection=yes;LongAsMax=yes;ColumnEncryption=Disabled;DSN=", {"mars_connection": None}),
        ("Authentication=Active Directory Service Principal", {"pwd": SECRET}),
        (
            "Driver={ODBC Driver 18 for SQL Server}",
            {"driver": "ODBC Driver 18 for SQL Server", "server": "db"},
        ),
    ],
)
def test_options(added, expected):
    found = odbc(f"Server=db;{LOGIN};{added}")
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ("Integrated Security=SSPI", {"trusted_connection": "yes"}),
        ("Trusted_Connection=True;Driver=/opt/driver.so", {"trusted_connection": "yes"}),
        ("Authentication=Active Directory Managed Identity", {"authentication": "ActiveDirectoryMsi"}),
    ],
)
def test_signing_in_without_a_login(added, expected):
    found = odbc(f"Server=db;Database=Jobs;{added}")
    assert found.items() >= expected.items()
    assert not found.keys() & {"uid", "pwd"}


@settings(max_examples=150, deadline=None)
@given(st.text("ab;={}'\" \\,é", min_size=1).filter(lambda text: text == text.strip()))
def test_braces_quote_any_value_of_an_odbc_string(password):
    braced = "{" + password.replace("}", "}}") + "}"
    found = odbc(f"{DRIVER};Server={{tcp:db,1433}};Database={{My Jobs}};Uid={{console}};Pwd={braced}")
    assert [found[name] for name in ("server", "database", "uid", "pwd")] == [
        *("db,1433", "My Jobs", "console", password)
    ]


@pytest.mark.parametrize(
    ("written", "password"),
    [("{a-guid}", "{a-guid}"), ('a"b', 'a"b'), ("'a\",'", 'a",'), ('"a host=b"', "a host=b"), ("a,", "a,")],
)
def test_a_password_is_what_sqlclient_would_send(written, password):
    assert odbc(f"Server=db;Database=Jobs;User ID=console;Password={written}")["pwd"] == password


def test_mssql_python_accepts_every_keyword_that_it_can_be_given():
    from mssql_python.connection_string_parser import _ConnectionStringParser

    database = parse_address(
        f"Server=db;{LOGIN};Encrypt=Strict;TrustServerCertificate=no;HostNameInCertificate=db;ServerSPN=a/b"
        ";ServerCertificate=/a.pem;ApplicationIntent=ReadWrite;MultiSubnetFailover=yes"
        ";IPAddressPreference=IPv6First;Authentication=Sql Password;KeepAlive=20;KeepAliveInterval=2"
    )
    built = DatabaseWrapper(database, "test")._build_connection_string(database, "")
    assert len(_ConnectionStringParser(validate_keywords=True)._parse(built)) == 16


@settings(max_examples=150, deadline=None)
@given(st.text("ab;={}'\" \\%@é", min_size=1).filter(lambda text: text == text.strip()))
def test_any_quoted_password_arrives_whole(password):
    quoted = password.replace('"', '""')
    assert odbc(f'Server=db;Database=Jobs;UID=console;PWD="{quoted}";Encrypt=no')["pwd"] == password


def test_the_wait_for_a_connection_is_always_bounded():
    waits = [
        parse_address(f"Server=db;{LOGIN};{added}")["OPTIONS"]["connection_timeout"]
        for added in ("", "Connect Timeout=0", "Connection Timeout=45")
    ]
    assert waits == [10, 10, 45]


def test_postgres():
    database = parse_address("postgresql://con%20sole:p%40ss@[::1]:5433/jobs?sslmode=require")
    assert [database[name] for name in ("USER", "PASSWORD", "HOST", "PORT", "NAME")] == [
        *("con sole", "p@ss", "::1", "5433", "jobs")
    ]
    assert database["OPTIONS"]["sslmode"] == "require"
    assert parse_address("postgres://%2Frun%2FPg/jobs")["HOST"] == "/run/Pg"


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:a+b@one:5433,two:5434/jobs?target_session_attrs=read-write",
        "postgresql://one,two/jobs",
        "postgresql://[2001:db8::1]:5433,two/jobs",
        "postgresql:///jobs?host=/run/postgresql&port=5433",
        "postgresql://db?dbname=jobs&user=me&password=a+b",
        "postgresql://db/jobs?ssl=true&options=-c%20geqo%3Doff",
        "host=db port=5433 dbname=jobs user=me password=a;b sslmode=require",
        r"dbname = 'my jobs'  password='it\'s; a \\ one' host=one,two",
        "password=x user=me service=main dbname=jobs",
    ],
)
def test_postgres_is_read_as_libpq_reads_it(text):
    database = parse_address(text)
    names = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}
    ours = {keyword: database[name] for name, keyword in names.items()} | database["OPTIONS"]
    theirs = {"application_name": "Retention Console", "connect_timeout": 10, **conninfo_to_dict(text)}
    assert {name: value for name, value in ours.items() if value} == {
        name: value for name, value in theirs.items() if value != ","
    }


def test_postgres_never_waits_for_ever_to_connect():
    urls = [f"postgres://db/jobs?connect_timeout={seconds}" for seconds in (0, -1, 45)]
    assert [parse_address(url)["OPTIONS"]["connect_timeout"] for url in urls] == [10, 10, 45]


def test_a_plus_between_server_options_is_a_space():
    options = parse_address("postgres://db/jobs?options=-c+geqo%3Doff+-c+jit%3Doff")["OPTIONS"]["options"]
    assert options == "-c geqo=off -c jit=off"


def test_sqlite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {parse_address(url)["NAME"] for url in ("sqlite:///a%20b.db", f"sqlite:///{tmp_path}/a b.db")}
    assert names == {str(tmp_path.resolve() / "a b.db")}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SECRET, "Write sqlite:///PATH"),
        (f"mysql://console:{SECRET}@db/jobs", "not supported"),
        (f"postgres://console:{SECRET}@db", "names no database"),
        (f"postgres://console:{SECRET}@db:99999/jobs", "host or port"),
        (f"postgres://console:{SECRET}/x@db/jobs", "%2F"),
        (f"mssql://console:1#{SECRET}@db/jobs", "%23"),
        (f"mssql://console:1?{SECRET}@db/jobs", "%3F"),
        ("sqlite://", "Name a file"),
        ("sqlite:///:memory:", "Name a file"),
        (LOGIN, "names no server"),
        (f"Server=db;User ID=console;Password={SECRET}", "names no database"),
        ("Server=db;Database=Jobs", "Add User ID and Password"),
        (f"Server=db:1433;{LOGIN}", "after a comma"),
        (f"Server=db,70000;{LOGIN}", "after a comma"),
        (f"Server=(localdb)\\MSSQLLocalDB;{LOGIN}", "LocalDB"),
        (f"Server=np:db;{LOGIN}", "named pipes"),
        (f"Sever=db;{LOGIN}", "'Sever' is not known"),
        (f"Server=db;Database=Jobs;UID=console;PWD=a;{SECRET}=b", "double quotes"),
        (f"Server=db;Database=Jobs;UID=console;PWD=a;{SECRET}", "not Keyword=value"),
        (f'Server=db;Database=Jobs;UID=console;PWD="{SECRET}', "not Keyword=value"),
        (f"Server=db;{LOGIN};Encrypt=maybe", "Encrypt must be one of"),
        (f"Server=db;{LOGIN};Connect Timeout=-1", "Connect Timeout"),
        (f"Server=db;{LOGIN};AttachDbFilename=a.mdf", "AttachDBFilename"),
        (f"Server=db;{LOGIN};User Instance=true", "User Instance"),
        (f"Server=db;{LOGIN};Column Encryption Setting=Enabled", "Always Encrypted"),
        (f"Server=db;{LOGIN};Failover Partner=db2", "needs pyodbc"),
        (f"Server=db;{LOGIN};Authentication=Active Directory Interactive", "needs a person"),
        (f"Server=db;{LOGIN};Authentication=Sql Password;Integrated Security=true", "Remove one"),
        (f"Server=db;Trusted_Connection=True;TrustServerCertificate=True;{LOGIN}", "would ignore User ID"),
        (f"mssql://console:{SECRET}@db/jobs?Integrated+Security=SSPI", "would ignore User ID"),
        (f"Server=db;{LOGIN};Authentication=Active Directory Default", "would ignore the Password"),
        *((f"Server=db;{LOGIN}{end}", "stray quote") for end in ('",', '"', ';",', ';"', ';Encrypt=True",')),
        (f'{DRIVER};Server=db;Database=Jobs;UID=console;PWD={{{SECRET}}}",', "stray quote"),
        (f'postgres://console:{SECRET}@db/jobs",', "stray quote"),
        (f'"ConnectionString": "Server=db;{LOGIN}",', "without the JSON"),
        (f'<add name="Jobs" connectionString="Server=db;{LOGIN}" />', "without the JSON, XML"),
        (f'Server=db;Database=Jobs;UID=console;PWD=\\"a;{SECRET}\\"', "JSON's backslash"),
        (f"Server=db;Database=Jobs;UID=console;PWD={{a;{SECRET}}}", "Braces quote the value of PWD"),
        (f"{DRIVER};Server=db;Database=Jobs;UID=console;PWD={{{SECRET}", "not Keyword=value"),
        (f'Server=db;Database=Jobs;UID=console;PWD="{SECRET} "', "drop the space"),
        (f"{DRIVER};Server=db;{LOGIN};Database=Other", "Database is given twice"),
        (f"DSN=Jobs;UID=console;PWD={SECRET}", "A DSN is not supported"),
        (f"{DRIVER};Server=db;{LOGIN};ColumnEncryption=VBS-NONE", "Always Encrypted"),
        (f"{DRIVER};Server=db;{LOGIN};Port=1433", "after a comma"),
        (f"Provider=MSOLEDBSQL;Server=db;{LOGIN}", "OLE DB"),
        (f'metadata=res://*/A.csdl;provider connection string="Server=db;{LOGIN}"', "Entity Framework"),
        (f"Host=db;Username=console;Password={SECRET};Database=jobs", "Npgsql"),
        (f"jdbc:sqlserver://db:1433;databaseName=Jobs;password={SECRET}", "JDBC"),
        (f"mssql+pyodbc://console:{SECRET}@db/jobs", "SQLAlchemy"),
        (f"host=db password={SECRET}", "names no database"),
        (f"host=db dbname=jobs password=my {SECRET}", "single quotes"),
        ("sqlite:///jobs.db?mode=ro", "takes no options"),
        ("sqlite:///~/jobs.db", "whole path"),
    ],
)
def test_what_cannot_work_is_named_without_the_password(text, named):
    with pytest.raises(BadAddress) as refusal:
        parse_address(text)
    assert named in str(refusal.value)
    assert SECRET not in str(refusal.value)
    assert "\n" not in str(refusal.value)


@settings(max_examples=300, deadline=None)
@given(
    st.sampled_from(["", "mssql://", "postgres://", "sqlite:///", "Server=", "mssql://a:b@c/d?", "dbname="]),
    st.text("a1=;:/@,?#[]{}%&'\"\\ \0é"),
)
def test_no_text_raises_anything_else(start, rest):
    with suppress(BadAddress):
        assert parse_address(start + rest)["NAME"]
