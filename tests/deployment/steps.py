"""What people do to a running installation."""

import re
from pathlib import Path

from tests.support.installation import PASSWORD

ROOT = Path(__file__).parents[2]


def set_up(site):
    """Returns the tokens of an operator and an approver."""
    site.manage("migrate")
    for role in ("operator", "approver"):
        site.add_user(role, role)
    return site.api("operator"), site.api("approver")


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
