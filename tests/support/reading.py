"""Reading a page as a browser would, without one."""

from html.parser import HTMLParser

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.people import browser_of

MARKUP = "<img src=x>"


class _Elements(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.found, self._open = [], {}
        self.feed(response.text.partition("<main")[2] or response.text)

    def handle_starttag(self, tag, attributes):
        self.found.append(element := {"tag": tag, "text": "", **dict(attributes)})
        self._open[tag] = element

    def handle_endtag(self, tag):
        self._open.pop(tag, None)

    def handle_data(self, data):
        for element in self._open.values():
            element["text"] += data


def elements(response, *tags):
    """Each as a dictionary of its attributes, with "tag" and "text"."""
    return [element for element in _Elements(response).found if element["tag"] in tags]


def words(response):
    """The text of the page's main part, or of a fragment."""
    found, parser = [], HTMLParser()
    parser.handle_data = found.append
    parser.feed(response.text[max(response.text.find("<main"), 0) :])
    return " ".join(" ".join(found).split())


def look(actor, subject):
    """The page of a request, a run or anything else with an address."""
    response = browser_of(actor).get(subject.get_absolute_url())
    assert response.status_code == 200
    return response


def links(response, text):
    return [link["href"] for link in elements(response, "a") if link["text"].strip() == text]


def form_values(response):
    """What the page's forms would send as they stand."""
    values, select = {}, None
    for each in elements(response, "input", "textarea", "select", "option"):
        name, value = each.get("name"), None
        if each["tag"] == "select":
            select = name
        elif each["tag"] == "option":
            name, value = select, each["value"] if "selected" in each else None
        elif each["tag"] == "textarea":
            value = each["text"].removeprefix("\n").replace("\n", "\r\n")
        elif each.get("type") == "checkbox":
            value = each.get("value", "on") if "checked" in each else None
        else:
            value = each.get("value", "")
        if name and value is not None:
            values.setdefault(name, []).append(value)
    return values


def region(client, url):
    return client.get(url, headers={"HX-Request": "true"})


def queries_of(client, url):
    client.get(url)  # a session's first request costs more
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries)
