"""Reading pages as a person would."""

import re
from html import unescape
from html.parser import HTMLParser

from django.utils.html import strip_tags

MARKUP = '<img src=x onerror="alert(1)">'
HTMX = {"HX-Request": "true"}


def words(response):
    main = response.text.partition("<main")[2] or response.text
    return " ".join(unescape(strip_tags(re.sub(r"(<(td|th|dd|strong|small)\b)", r" \1", main))).split())


def region(client, url, query=None):
    return words(client.get(url, query, headers=HTMX))


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open = {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag in ("select", "textarea"):
            self.open = attrs["name"]
        elif tag == "option" and "selected" in attrs:
            self.values[self.open] = attrs["value"]
        elif tag == "input" and attrs["type"] != "file":
            if attrs["type"] not in ("radio", "checkbox"):
                self.values[attrs["name"]] = attrs.get("value", "")
            elif "checked" in attrs:
                self.values.setdefault(attrs["name"], []).append(attrs.get("value", "on"))

    def handle_data(self, data):
        if self.lasttag == "textarea" and self.open:
            self.values[self.open] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


def fields(response):
    """What a browser would send if the page's form were submitted untouched."""
    parser = _Fields()
    parser.feed(response.text.partition("<main")[2])
    return parser.values


def submit(client, url, **changes):
    """Open a form, fill it in and send it. None takes a tick away."""
    values = fields(client.get(url)) | changes
    return client.post(
        url.partition("?")[0], {name: each for name, each in values.items() if each is not None}
    )
