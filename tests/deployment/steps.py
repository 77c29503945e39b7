"""What people do to a running installation."""

import re
from pathlib import Path

from tests.support.installation import PASSWORD, Api

ROOT = Path(__file__).parents[2]

_SET_UP = f"""
import io, sys
from django.core.management import call_command

call_command("migrate", verbosity=0)
for role in ("operator", "approver"):
    sys.stdin = io.StringIO({PASSWORD!r})
    call_command("add_user", role, "--role", role, email=role + "@example.com", password_stdin=True)
for role in ("operator", "approver"):
    call_command("issue_token", role)
"""


def set_up(site):
    """Returns the API clients of an operator and an approver. One process runs all five commands."""
    site.copy_tables()
    tokens = site.manage("shell", "--no-imports", "-c", _SET_UP).stdout.split()[-2:]
    return [Api(site.url, token) for token in tokens]


def start_purge(operator, approver):
    """Of all that is old enough. Returns the run's route and its number of rows."""
    asked = operator.post("purges/", {"filter": {"all_queues": True}, "reason": "Fixed upstream"})
    request = approver.wait(f"requests/{asked['id']}/", "pending")
    approved = approver.post(f"requests/{asked['id']}/approve/", {"digest": request["digest"]})
    return f"runs/{approved['run']}/", request["row_count"]


def ended(api, route):
    return api.wait(route, "succeeded", "incomplete", "failed", "cancelled")


def restore(operator, route):
    return ended(operator, f"runs/{operator.post(f'{route}restore/', {'reason': 'Needed'})['id']}/")


def erase(site, approver, *values):
    """To its end. Returns the API client of the new person who asked for it, and its route."""
    site.add_user("eraser", "operator", "payload_reader")
    eraser, match = site.api("eraser"), [{"value": value} for value in values]
    asked = eraser.post("erasures/", {"match": match, "reference": "DSR-17", "reason": "The customer asked"})
    request = approver.wait(f"requests/{asked['id']}/", "pending")
    approver.post(f"requests/{asked['id']}/approve/", {"digest": request["digest"]})
    ended(eraser, route := f"erasures/{asked['id']}/")
    return eraser, route


def sign_in(browser, url, name, password=PASSWORD):
    page = f"{url}/accounts/login/"
    browser.get(page, timeout=60)
    form = {"login": name, "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    return browser.post(page, form, headers={"Origin": url}, timeout=60)


def documented(page, heading):
    """The code blocks under one heading of the manual."""
    section = re.search(
        rf"^##+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", (ROOT / page).read_text(), re.M | re.S
    )
    return re.findall(r"^```\w+\n(.*?)^```", section[1], re.M | re.S)
