"""The wheel, with no extra, in a new virtual environment outside the checkout."""

import re
import shutil
import subprocess
import sys

import pytest
import requests

from tests.deployment.steps import ROOT, ended, set_up, sign_in, start_purge
from tests.support.installation import Installation, answers, wait_for
from tests.support.queue import Queue

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source, environment = folder / "source", folder / "environment"
    source.mkdir()
    # Only what the Dockerfile's build would see.
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, source], check=True)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    [wheel] = folder.glob("*.whl")
    pinned = ("--constraint", source / "constraints.txt")
    subprocess.run(
        [environment / "bin/pip", "install", "--quiet", "--no-compile", *pinned, wheel], check=True
    )
    shutil.rmtree(source)
    return (str(environment / "bin/retention-console"),)


@pytest.fixture
def site(tmp_path, command):
    with Installation(tmp_path, command, PYTHONPATH="", TMPDIR=str(tmp_path)) as site:
        yield site


def test_it_serves_and_purges(site):
    operator, approver = set_up(site)
    site.manage("sample_store", "--archive=10", "--dlq=200", "--metrics=10", "--hot=5")
    queue = Queue(site.env["RETENTION_STORE_URL"])
    server = site.serve()
    operator.url = approver.url = site.url
    wait_for(lambda: answers(f"{site.url}/readyz"), "/readyz")

    route, frozen = start_purge(operator, approver)
    run = ended(operator, route)

    assert (run["state"], run["deleted"], queue.count("dlq")) == ("succeeded", frozen, 200 - frozen)
    site.manage("verify_export", run["id"])
    server.terminate()
    assert server.wait() == 0
    assert '"level":"error"' not in site.log.read_text()


def test_the_demo_opens_with_its_pages_and_their_files(site):
    demo = site.serve(command="demo")
    password = re.search(r"^ +approver +(\S+)$", site.log.read_text(), re.M)[1]

    page = sign_in(requests.Session(), site.url, "approver", password)

    assert (page.status_code, page.url) == (200, f"{site.url}/")
    files = re.findall(r'"(/static/[^"#]+)', page.text)
    assert files and all(answers(site.url + file) for file in set(files))
    demo.terminate()
    assert demo.wait() == 0


@pytest.mark.parametrize(
    ("variable", "value", "extra"),
    [
        ("RETENTION_DATABASE_URL", "postgres://me@127.0.0.1/console", "postgres"),
        ("RETENTION_DATABASE_URL", "mssql://me:secret@127.0.0.1/console", "mssql"),
        ("RETENTION_EXPORT_STORAGE", "s3://exports", "s3"),
    ],
)
def test_a_missing_extra_is_named(site, variable, value, extra):
    [line] = site.manage("check", check=False, **{variable: value}).stderr.splitlines()
    assert line.startswith(variable) and f"[{extra}]" in line
