import os
import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from retention.config.settings import sign_in

OIDC = {
    "OIDC_ISSUER": "https://id.example.com/v2.0",
    "OIDC_CLIENT_ID": "console",
    "OIDC_CLIENT_SECRET": "hush",
}


@pytest.fixture
def load(monkeypatch):
    def settings_with(variables):
        monkeypatch.setattr(os, "environ", {f"RETENTION_{name}": value for name, value in variables.items()})
        return runpy.run_path(sign_in.__file__)

    return settings_with


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"REQUIRE_SSO": "true"}, "OIDC_ISSUER"),
        ({"REQUIRE_TOTP": "ture"}, "REQUIRE_TOTP"),
        ({"SESSION_HOURS": "0"}, "SESSION_HOURS"),
        ({"SESSION_IDLE_MINUTES": "1h"}, "SESSION_IDLE_MINUTES"),
        ({**OIDC, "OIDC_ISSUER": "http://id.example.com"}, "OIDC_ISSUER"),
        ({**OIDC, "OIDC_ISSUER": "https://console:hush@id.example.com"}, "OIDC_ISSUER"),
        ({**OIDC, "OIDC_ISSUER": "https://[broken"}, "OIDC_ISSUER"),
        ({**OIDC, "OIDC_ISSUER": "https://login.microsoftonline.com/common/v2.0"}, "OIDC_ISSUER"),
        ({**OIDC, "OIDC_CLIENT_ID": ""}, "OIDC_CLIENT_ID"),
        ({**OIDC, "OIDC_CLIENT_SECRET": ""}, "OIDC_CLIENT_SECRET"),
    ],
)
def test_a_bad_setting_is_named(load, variables, named):
    with pytest.raises(ImproperlyConfigured, match=f"^RETENTION_{named}: ") as refused:
        load(variables)

    assert "hush" not in str(refused.value)


def test_the_extra_is_needed_only_once_single_sign_on_is_configured(load, monkeypatch):
    assert "openid_connect" in load(OIDC)["SIGN_IN_APPS"][-1]
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)

    assert "openid_connect" not in str(load({})["SIGN_IN_APPS"])
    with pytest.raises(ImproperlyConfigured, match=r"retention-console\[sso\]"):
        load(OIDC)
