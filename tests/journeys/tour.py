"""Following links from the overview until one page of every kind has been checked."""

from urllib.parse import urlsplit

from django.urls import resolve

from tests.support.browser import check_page

_LINKS = "links => links.filter((link) => link.origin === location.origin).map((link) => link.href)"


def tour(page, seen=()):
    """Returns the names of the views that it opened. A person is shown only links that they may follow."""
    seen, waiting = set(seen) - {"dashboard:overview"}, ["/"]
    while waiting:
        url = waiting.pop(0)
        name = resolve(urlsplit(url).path).view_name
        if name in seen:
            continue
        seen.add(name)
        response = page.request.get(url)
        assert response.ok, f"{url}: {response.status}"
        if response.headers["content-type"].startswith("text/html"):
            page.goto(url)
            check_page(page)
            waiting += page.locator("a[href]").evaluate_all(_LINKS)
    return seen
