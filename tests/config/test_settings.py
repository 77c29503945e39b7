import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from retention.config.environment import check_names

SECRET = "hunter2"
BEHIND_TLS = {"PUBLIC_URL": "https://retention.example.com", "TRUSTED_PROXIES": "127.0.0.1"}
MAIL = {"MAIL_URL": "smtp://127.0.0.1", "MAIL_FROM": "console@example.com"}

BAD = [
    *(("BATCH_SIZE", {"BATCH_SIZE": text}) for text in ("0", "4001", "-1", "1,000", "1e3", "²", "9" * 5000)),
    *(("DUTY_CYCLE", {"DUTY_CYCLE": text}) for text in ("0", "1.01", "50%", "nan", "inf")),
    *(("LEASE_SECONDS", {"LEASE_SECONDS": text}) for text in ("0", "60s")),
    *(("LIBRARY_PREFIXES", {"LIBRARY_PREFIXES": text}) for text in ("Acme.*", ".", "Acme..Shared", "A;B")),
    ("ENVIRONMENT", {"ENVIRONMENT": "Production\nBcc: someone"}),
    ("ENVIRONMENT", {"ENVIRONMENT": "x" * 41}),
    ("ALLOW_HTTP", {"ALLOW_HTTP": "ture"}),
    ("LOG_FORMAT", {"LOG_FORMAT": "xml"}),
    ("LOG_LEVEL", {"LOG_LEVEL": "loud"}),
    *(
        ("PUBLIC_URL", {**BEHIND_TLS, "PUBLIC_URL": text})
        for text in (
            "retention.example.com",
            "https://retention.example.com/console",
            "https://retention.example.com:port",
            "https://*.example.com",
            "https://[broken",
            f"https://user:{SECRET}@retention.example.com",
        )
    ),
    ("TRUSTED_PROXIES", {"TRUSTED_PROXIES": "proxy.example.com"}),
    ("MAIL_URL", {**MAIL, "MAIL_URL": f"imap://user:{SECRET}@mail.example.com"}),
    ("MAIL_URL", {**MAIL, "MAIL_URL": f"smtp+tls://user:{SECRET}/x@mail.example.com"}),
    ("MAIL_URL", {**MAIL, "MAIL_URL": f"smtp+tls://user:{SECRET}%E4@mail.example.com"}),
    ("MAIL_FROM", {**MAIL, "MAIL_FROM": ""}),
    ("MAIL_FROM", {**MAIL, "MAIL_FROM": "console@example.com, other@example.com"}),
    ("MAIL_FROM", {**MAIL, "MAIL_FROM": "müller@example.com"}),
    ("MAIL_FROM", {**MAIL, "MAIL_FROM": "the console"}),
    *(
        (name, {name: text})
        for name in ("DATA_DIR", "KEYS_DIR", "EXPORT_STORAGE", "MAIL_URL_FILE")
        for text in (
            *('"/srv/a', '/srv/a",', "“/srv/a”", "/srv/a # the share", "$HOME/a", "~no-such-account/a"),
            *(r"C:\retention", r"\\files\retention", "smb://files/retention"),
        )
    ),
    ("EXPORT_STORAGE", {"EXPORT_STORAGE": 's3://exports",'}),
    ("PUBLIC_URL", {**BEHIND_TLS, "PUBLIC_URL": 'https://retention.example.com",'}),
    *((name, {name: f'"{SECRET * 10}",'}) for name in ("OIDC_CLIENT_SECRET", "METRICS_TOKEN", "CHAT_URLS")),
    ("MAIL_URL", {**MAIL, "MAIL_URL": "smtp://mail..example.com"}),
    ("SECRET_KEY_FILE", {"SECRET_KEY_FILE": "/no/such/file"}),
    ("SECRET_KEY", {"SECRET_KEY": SECRET * 10, "SECRET_KEY_FILE": __file__}),
]
UNSAFE = [
    ("PUBLIC_URL", {"PUBLIC_URL": "http://retention.example.com"}),
    ("TRUSTED_PROXIES", {"PUBLIC_URL": "https://retention.example.com"}),
    ("TRUSTED_PROXIES", {**BEHIND_TLS, "TRUSTED_PROXIES": "0.0.0.0/0"}),
    ("TRUSTED_PROXIES", {**BEHIND_TLS, "TRUSTED_PROXIES": "127.0.0.1, ::/0"}),
    ("SECRET_KEY", {"SECRET_KEY": SECRET}),
    ("SECRET_KEY", {"SECRET_KEY": "a" * 60}),
    ("METRICS_TOKEN", {"METRICS_TOKEN": SECRET}),
    ("MAIL_URL", {**MAIL, "MAIL_URL": f"smtp://user:{SECRET}@mail.example.com"}),
]


@pytest.mark.parametrize(("named", "variables"), BAD + UNSAFE, ids=lambda value: str(value)[-60:])
def test_a_bad_or_unsafe_setting_is_one_line_that_names_it(load, named, variables):
    with pytest.raises(ImproperlyConfigured, match=rf"\ARETENTION_{named}: .+\Z") as refused:
        load(**variables)

    assert SECRET not in str(refused.value)


def test_with_nothing_set_it_is_plain_http_on_loopback_without_debug(load):
    settings = load()

    assert (settings.DEBUG, settings.SECURE_SSL_REDIRECT, settings.SESSION_COOKIE_SECURE) == (False,) * 3
    assert settings.ALLOWED_HOSTS == ["127.0.0.1", "localhost", "[::1]"]
    assert (settings.RETENTION_BATCH_SIZE, settings.RETENTION_DUTY_CYCLE) == (1000, 0.5)
    assert settings.RETENTION_LEASE_SECONDS == 60
    assert not settings.RETENTION_DATA_DIR.exists()


def test_an_https_address_switches_on_everything_that_goes_with_it(load):
    settings = load(**{**BEHIND_TLS, "PUBLIC_URL": "HTTPS://Retention.Example.com:443/"})

    assert [settings.RETENTION_PUBLIC_URL] == settings.CSRF_TRUSTED_ORIGINS == [BEHIND_TLS["PUBLIC_URL"]]
    assert settings.SESSION_COOKIE_SECURE and settings.CSRF_COOKIE_SECURE and settings.SECURE_SSL_REDIRECT
    assert settings.SECURE_HSTS_SECONDS > 0


def test_plain_http_on_a_network_needs_saying_so(load):
    settings = load(PUBLIC_URL="http://retention.example.com:8000", ALLOW_HTTP="true")

    assert "retention.example.com" in settings.ALLOWED_HOSTS


def test_any_setting_can_come_from_a_file(load, tmp_path):
    (tmp_path / "mail").write_text("\ufeffsmtp+tls://us%40er:$p%2Fw@mail.example.com\r\n")
    (tmp_path / "size").write_text("250\n")

    settings = load(
        MAIL_URL_FILE=str(tmp_path / "mail"),
        MAIL_FROM="a@example.com",
        BATCH_SIZE_FILE=str(tmp_path / "size"),
    )

    assert (settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD) == ("us@er", "$p/w")
    assert (settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_USE_TLS) == (
        "mail.example.com",
        587,
        True,
    )
    assert settings.RETENTION_BATCH_SIZE == 250


@pytest.mark.parametrize("quote", "\"'")
def test_quotes_round_any_value_are_not_part_of_it(load, tmp_path, quote):
    (tmp_path / "token").write_text("a-token-of-enough-letters")
    plain = {
        **BEHIND_TLS,
        **MAIL,
        **{name: str(tmp_path / name) for name in ("DATA_DIR", "KEYS_DIR", "EXPORT_STORAGE")},
        "METRICS_TOKEN_FILE": str(tmp_path / "token"),
        "STORE_URL": f"Server=db;Database=Jobs;User ID=console;Password={SECRET}",
        "STORE_URL_FILE": "",
        "DATABASE_URL": "postgres://console@db/console",
        "SECRET_KEY": SECRET * 10,
        "ENVIRONMENT": "Production",
        "BATCH_SIZE": "250",
        "REQUIRE_TOTP": "true",
        "LOG_LEVEL": "error",
        "CHAT_URLS": "json://127.0.0.1/a json://127.0.0.1/b",
    }

    def read(variables):
        return {name: value for name, value in vars(load(**variables)).items() if name.isupper()}

    assert read({name: f"{quote}{value}{quote}" for name, value in plain.items()}) == read(plain)


@pytest.mark.parametrize("between", [" ", "\n", ",", ", ", " , "])
def test_each_chat_address_is_a_channel_of_its_own(load, between):
    urls = ["slack://A/B/C?to=one,two", "jsons://hooks.example.com/a"]
    assert urls == load(CHAT_URLS=between.join(urls)).RETENTION_CHAT_URLS


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert tmp_path / "console" == load(DATA_DIR="~/console").RETENTION_DATA_DIR


def test_an_installation_that_lives_in_a_folder_with_quotes_stays_there(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / '"data"').mkdir()
    assert folder == load(DATA_DIR='"data"').RETENTION_DATA_DIR


def test_a_secret_that_starts_with_a_dollar_is_taken_as_it_is(load):
    assert load(METRICS_TOKEN="$HOME_and_more_letters").RETENTION_METRICS_TOKEN == "$HOME_and_more_letters"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("BATCHSIZE", "BATCH_SIZE"), ("REQUIRE_TOPT", "REQUIRE_TOTP"), ("store_url", "STORE_URL")],
)
def test_a_misspelt_variable_is_refused_with_the_right_name(monkeypatch, typed, meant):
    monkeypatch.setattr(os, "environ", {f"RETENTION_{typed}": "1"})

    with pytest.raises(ImproperlyConfigured, match=f"^RETENTION_{typed}: .*RETENTION_{meant}"):
        check_names()


@pytest.mark.parametrize(
    "service", ["", "CONSOLE_", "DATABASE_", "STORE_", "MAIL_", "METRICS_", "S3_ENDPOINT_"]
)
def test_the_variables_that_kubernetes_makes_for_a_service_are_only_a_warning(monkeypatch, service):
    endings = ["SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP", "PORT", "PORT_80_TCP", "PORT_53_UDP"]
    endings += [f"PORT_80_TCP_{part}" for part in ("PROTO", "PORT", "ADDR")]
    made_up = sorted(f"RETENTION_{service}{ending}" for ending in endings)
    monkeypatch.setattr(os, "environ", dict.fromkeys([*made_up, "RETENTION_STORE_URL_FILE", "PATH"], "x"))

    assert check_names() == [f"{name}: there is no such setting, so it is ignored." for name in made_up]
