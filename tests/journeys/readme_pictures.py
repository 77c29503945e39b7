"""Takes the README's three pictures from a fresh demo: python -m tests.journeys.readme_pictures"""

import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, new_page, settle, sign_in
from tests.support.demo import running_demo

FOLDER = Path(__file__).parents[2] / "docs" / "images"
# A file's name, who looks, at what, and whether in the dark theme.
PICTURES = [
    ("overview", "approver", "/", False),
    ("approval", "approver", "/requests/6/", False),
    ("dlq", "operator", "/dlq/", True),
]
# The job store's name has the scratch folder of whoever takes the pictures.
WITHOUT_FOLDER = """(folder) => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replace(folder, "…");
}"""


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        running_demo(folder) as demo,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_chromium())
        for name, person, path, dark in PICTURES:
            page = new_page(browser, demo.installation.url, dark=dark)
            sign_in(page, person, demo.passwords[person])
            page.goto(path)
            settle(page)
            page.evaluate(WITHOUT_FOLDER, folder)
            page.screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
