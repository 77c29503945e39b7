import pytest


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr("retention.searches.tasks.PAGE", 3)
