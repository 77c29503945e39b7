from ipaddress import ip_network

import pytest
from django.http import JsonResponse

from retention.config.middleware import trusted_proxy

PROXY, STRANGER, CLIENT = "192.0.2.1", "198.51.100.9", "203.0.113.7"


@pytest.fixture
def seen(rf, settings):
    settings.RETENTION_TRUSTED_PROXIES = [ip_network("192.0.2.0/24")]

    def address_and_scheme(peer, forwarded_for):
        headers = {"X-Forwarded-For": forwarded_for, "X-Forwarded-Proto": "https"}
        request = rf.get("/", REMOTE_ADDR=peer, headers=headers)
        trusted_proxy(lambda request: JsonResponse({}))(request)
        return request.META["REMOTE_ADDR"], request.scheme

    return address_and_scheme


@pytest.mark.parametrize(
    ("forwarded_for", "address"),
    [
        (CLIENT, CLIENT),
        (f"{CLIENT}:51234", CLIENT),
        ("[2001:db8::7]:51234", "2001:db8::7"),
        (f"{CLIENT}, 192.0.2.2", CLIENT),
        (f"{STRANGER}, {CLIENT}", CLIENT),
        ("unknown", PROXY),
        ("", PROXY),
    ],
)
def test_the_client_is_the_last_hop_that_is_not_our_proxy(seen, forwarded_for, address):
    assert seen(PROXY, forwarded_for) == (address, "https")


def test_anyone_elses_forwarding_headers_are_ignored(seen):
    assert seen(STRANGER, CLIENT) == (STRANGER, "http")
