"""The manual names everything that is public, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class
from django.core.management.base import BaseCommand

from tests.security.routes import all_routes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# They keep Django's own options.
DJANGOS = {"migrate", "createsuperuser", "changepassword"}


def options_of(command):
    return {name for action in command.create_parser("", "")._actions for name in action.option_strings}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "name", sorted({name for name, app in get_commands().items() if app.startswith("retention.")} - DJANGOS)
)
def test_each_command_is_listed_with_its_options(name):
    listed = re.search(
        rf"^\| `{name}\b([^`]*)`", (ROOT / "docs/reference/commands.md").read_text(), re.MULTILINE
    )
    own = options_of(load_command_class(get_commands()[name], name)) - options_of(BaseCommand())

    assert listed
    assert set(re.findall(r"--[a-z-]+", listed[1])) == own


def test_each_api_route_is_listed():
    text = (ROOT / "docs/reference/api.md").read_text()
    served = {
        re.sub(
            r"<str:(\w+)>",
            r"{\1}",
            re.sub(r"<(int|cause):\w+>", "{id}", route.pattern.removeprefix("api/v1/")),
        )
        for route in all_routes()
        if route.pattern.startswith("api/v1/")
    }

    assert "purges/" in served
    assert [route for route in served if not re.search(rf"[` ]{re.escape(route)}`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)

    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []
