"""A number too large for the database names nothing, on the routes whose models are keyed unusually."""

import pytest
from django.urls import reverse

from retention.causes.fingerprint import ID_LENGTH
from tests.security.routes import all_routes
from tests.support.people import api_of, browser_of, person

ROUTES = [
    route
    for route in all_routes()
    if "<int:" in route.pattern and {"erasures", "searches", "causes"}.intersection(route.pattern.split("/"))
]


@pytest.mark.large
@pytest.mark.usefixtures("db", "queue")
@pytest.mark.parametrize("roles", [("operator", "approver", "payload_reader", "auditor"), ("viewer",)])
def test_a_huge_id_is_answered_as_any_unknown_one(roles):
    someone = person("someone", *roles)
    api, browser = api_of(someone), browser_of(someone)

    def answers(route, number):
        values = dict.fromkeys(route.parameters, number)
        if "<cause:" in route.pattern:
            values["pk"] = "0" * ID_LENGTH
        address, client = reverse(route.name, kwargs=values), api if route.is_api else browser
        return [send(address).status_code for send in (client.get, client.post, client.delete)]

    assert len(ROUTES) > 20
    for route in ROUTES:
        huge = answers(route, 10**30)
        assert huge == answers(route, 999), route.name
        assert 404 in huge or roles == ("viewer",), route.name
