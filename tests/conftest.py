import gc
from pathlib import Path

# Each module under support/fixtures holds the fixtures of one topic.
pytest_plugins = [
    f"tests.support.fixtures.{path.stem}"
    for path in sorted((Path(__file__).parent / "support" / "fixtures").glob("[a-z]*.py"))
]


def pytest_collection_finish():
    gc.freeze()  # the modules and tests stay, so no collection need search them
