"""The Russian catalogue is complete, compiled and in use. `make messages` brings it up to date."""

import re
import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import polib
import pytest
from django.core.management import call_command
from django.utils import translation
from django.utils.html import strip_tags

from retention.audit.models import Entry
from retention.core.periods import keep_in_words
from retention.core.retelling import retold
from retention.dashboard.models import TableFigure
from retention.exports.models import Export
from retention.runs.models import Run
from retention.safeguards.services import change_safeguards
from retention.store.errors import connection_lost, timed_out, unreachable
from retention.web.components.times import moment_text
from tests.support.people import browser_of
from tests.support.requirements import need
from tests.support.work import approved_purge, finish

ROOT = Path(__file__).parents[2]
CATALOGUE = ROOT / "retention/locale/ru/LC_MESSAGES/django.po"
PLURAL_FORMS = 4
PLACEHOLDER_OR_TAG = re.compile(r"%\(\w+\)[a-z]|%%|</?[a-z][^>]*>")


@pytest.fixture(scope="module")
def catalogue():
    return polib.pofile(CATALOGUE)


def key(entry):
    return entry.msgctxt, entry.msgid, entry.msgid_plural


def forms(entry):
    if entry.msgid_plural:
        return [entry.msgstr_plural.get(form, "") for form in range(PLURAL_FORMS)]
    return [entry.msgstr]


def test_the_catalogue_has_every_marked_string(catalogue, tmp_path, monkeypatch, settings):
    need(shutil.which("xgettext"), "gettext")
    # makemessages writes beside the source, so it gets a copy.
    skipped = shutil.ignore_patterns("__pycache__", "locale", "static")
    for folder in ("approvals", "retention", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=skipped)
    settings.LOCALE_PATHS = [tmp_path / "locale"]
    monkeypatch.chdir(tmp_path)
    call_command("makemessages", locale=["ru"], verbosity=0)

    marked = polib.pofile(tmp_path / "locale/ru/LC_MESSAGES/django.po")
    folders = {Path(path).parts[0] for entry in marked for path, _ in entry.occurrences}
    assert folders == {"approvals", "retention", "templates"}
    assert set(map(key, marked)) - set(map(key, catalogue)) == set(), "Run `make messages` and translate."


def test_every_string_is_translated(catalogue):
    assert [entry.msgid for entry in catalogue if entry.fuzzy or not all(forms(entry))] == []


def test_translations_keep_placeholders_and_markup(catalogue):
    def parts(text):
        return Counter(PLACEHOLDER_OR_TAG.findall(text))

    # The first Russian form also serves 21 and 101, so it needs all that the English plural has.
    differing = [
        form
        for entry in catalogue
        for form in forms(entry)
        if parts(form) != parts(entry.msgid_plural or entry.msgid)
    ]
    assert differing == []


def test_the_compiled_catalogue_matches(catalogue):
    compiled = polib.mofile(str(CATALOGUE.with_suffix(".mo")))
    assert compiled.metadata["Plural-Forms"] == catalogue.metadata["Plural-Forms"]
    assert {key(entry): forms(entry) for entry in compiled} == {
        key(entry): forms(entry) for entry in catalogue
    }


def test_a_page_follows_the_browsers_language(viewer):
    browser = browser_of(viewer)
    russian = browser.get("/requests/", headers={"Accept-Language": "ru-RU,ru;q=0.9"}).text
    assert '<html lang="ru"' in russian and "Заявки" in russian and "Requests" not in russian
    english = browser.get("/requests/", headers={"Accept-Language": "en-GB"}).text
    assert "Requests" in english and "Заявки" not in english


@pytest.mark.parametrize(
    ("keep", "words"), [("1d", "1 день"), ("3d", "3 дня"), ("11d", "11 дней"), ("21d", "21 день")]
)
def test_a_count_takes_its_plural_form(keep, words):
    with translation.override("ru"):
        assert keep_in_words(keep) == words


def test_a_date_is_written_the_russian_way():
    with translation.override("ru"):
        assert moment_text(datetime(2026, 5, 9, 7, 30, tzinfo=UTC)) == "09.05.2026, 07:30 UTC"


def test_an_audit_entry_reads_in_russian(operator, auditor):
    change_safeguards(operator, values={"minimum_dlq_days": 45}, reason="")
    entry = Entry.objects.get(action="safeguards.change")
    page = browser_of(auditor).get(f"/audit/{entry.pk}/", headers={"Accept-Language": "ru"}).text
    assert "изменены меры защиты" in strip_tags(page) and "Минимальный срок в DLQ, дней" in page


@pytest.mark.parametrize(
    "write",
    [
        connection_lost,
        lambda: timed_out(2.5),
        lambda: unreachable("100% %(cause)s <b>"),
        lambda: unreachable(str(connection_lost())),
    ],
)
def test_a_sentence_stored_in_english_is_retold(write):
    with translation.override("en"):
        stored = str(write())
        assert retold(stored) == stored
    with translation.override("ru"):
        assert retold(stored) == str(write()) != stored


@pytest.mark.parametrize("text", ["Requests", "Somebody's own words: nothing more.", ""])
def test_other_text_is_not_retold(text):
    with translation.override("ru"):
        assert retold(text) == text


def test_what_the_worker_wrote_down_reads_in_russian(queue, operator, approver):
    queue.add("dlq", 2)
    run = finish(approved_purge(operator, approver))
    lost, damage = str(connection_lost()), "The export file run-1/a.age cannot be unpacked."
    Run.objects.update(state="failed", cause="store", cause_detail=lost)
    Export.objects.update(problem=damage)
    TableFigure.objects.create(table="dlq", tried_at=run.created_at, problem=lost)
    browser = browser_of(operator)

    def in_russian(address):
        return browser.get(address, headers={"Accept-Language": "ru"}).text

    with translation.override("ru"):
        expected = str(connection_lost())
    assert expected in in_russian("/") and expected in in_russian(run.get_absolute_url())
    assert "Файл выгрузки run-1/a.age не распаковывается" in in_russian(
        Export.objects.get().get_absolute_url()
    )
