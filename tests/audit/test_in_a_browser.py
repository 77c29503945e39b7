import pytest

from retention.audit.actions import ACTIONS, Subject
from retention.audit.checkpoints import write_checkpoint
from tests.audit.history import note, tamper, write_purge
from tests.support.browser import check_page

pytestmark = pytest.mark.journey


@pytest.mark.parametrize("device", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_an_auditor_finds_a_purge_and_checks_the_history(page_of, auditor, operator, approver, device):
    policy, awkward = ACTIONS["policy.change"], "q" * 255
    note(
        operator, policy, Subject("policy", 3, "archive/mail"), before={"keep": "90d"}, after={"keep": "30d"}
    )
    write_purge(operator, approver)
    note(
        operator, policy, Subject("policy", 4, awkward), reason=f"<b>{awkward}</b>", after={"queue": awkward}
    )
    write_checkpoint()
    page = page_of(auditor, **device)

    page.goto("/audit/")
    check_page(page)
    page.get_by_role("link", name="Entry 8").click()
    check_page(page)
    page.goto("/audit/")
    page.get_by_label("Text").fill("inc-4711")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name="Remove the filter Text").wait_for()
    check_page(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "INC-4711: these hold" in download.value.path().read_text()

    page.get_by_role("link", name="Whole story").click()
    page.get_by_text("finished the run").wait_for()
    check_page(page)
    page.get_by_role("link", name="Entry 2").click()
    page.get_by_text("No export: cannot be undone").wait_for()
    check_page(page)

    page.goto("/audit/verification/")
    page.get_by_role("button", name="Verify now").click()
    page.get_by_text("The audit history is intact").wait_for()
    check_page(page)
    tamper("UPDATE audit_entry SET actor = 'other' WHERE id = 4")
    page.get_by_role("button", name="Verify now").click()
    page.get_by_text("Entry 4 was edited.").wait_for()
    check_page(page)
