"""Following a person's links, through the test client."""

from collections import Counter, deque
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import urldefrag, urljoin, urlsplit

from django.urls import is_valid_path

_THINGS, _QUERIES = 3, 2


class Visit(NamedTuple):
    address: str
    found_on: str
    answer: Any


class _Targets(HTMLParser):
    """(address, whether it is a region's)"""

    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "a" and "href" in given:
            self.found.append((given["href"], False))
        # A form's or a field's own request needs its values.
        if "hx-get" in given and tag not in ("form", "input", "select") and "hx-include" not in given:
            self.found.append((given["hx-get"], True))


def crawl(client, *starts):
    """Visits each route a few times: for several things, and with a query or two."""
    waiting, seen, visits = deque((start, False, "") for start in starts), set(), Counter()
    while waiting:
        address, is_region, source = waiting.popleft()
        parts = urlsplit(address)
        if parts.netloc or (address, is_region) in seen:
            continue
        kind = (route_of(address), bool(parts.query), is_region)
        if source and visits[kind] >= (_QUERIES if parts.query else _THINGS):
            continue
        seen.add((address, is_region))
        visits[kind] += bool(source)
        headers = {"HX-Request": "true"} if is_region else {"Accept": "text/html,*/*"}
        answer = client.get(address, headers=headers, follow=True)
        yield Visit(address, source, answer)
        if "html" in answer.get("Content-Type", ""):
            here = answer.wsgi_request.get_full_path()
            waiting += [
                (urldefrag(urljoin(here, target)).url, region, address)
                for target, region in _Targets(answer.text).found
            ]


def route_of(address):
    match = is_valid_path(path := urlsplit(address).path)
    return match.view_name if match else path
