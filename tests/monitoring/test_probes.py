from datetime import timedelta

import pytest
from django.utils import timezone

from retention.worker.health import write_heartbeat
from tests.support.installation import free_port

READY = {"status": "ok", "console_database": True, "job_store": True, "worker": True}


@pytest.fixture(autouse=True)
def working(db, queue):
    write_heartbeat()


def readiness(client):
    response = client.get("/readyz")
    assert response.status_code == (200 if response.json() == READY else 503)
    return response.json()


def down(*parts):
    return READY | {"status": "unavailable"} | dict.fromkeys(parts, False)


def test_ready_when_both_databases_and_a_worker_answer(client):
    assert readiness(client) == READY


def test_not_ready_once_the_heartbeat_is_old(client, time_machine):
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    assert readiness(client) == down("worker")


@pytest.mark.parametrize(
    "url", ["", "sqlite:///{folder}/gone.sqlite3", "postgres://me:hush@127.0.0.1:{port}/jobs"]
)
def test_not_ready_without_the_job_store(client, settings, tmp_path, url):
    settings.RETENTION_STORE_URL = url.format(folder=tmp_path, port=free_port())
    assert readiness(client) == down("job_store")
    assert not (tmp_path / "gone.sqlite3").exists()


def test_up_but_not_ready_without_the_console_database(client, console_database_down):
    assert client.get("/healthz").json() == {"status": "ok"}
    assert readiness(client) == down("console_database", "worker")


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_a_load_balancer_may_ask_by_address_over_plain_http(client, settings, path):
    settings.SECURE_SSL_REDIRECT = True
    by_address = {"Host": "192.0.2.10:8000"}

    response = client.get(path, headers=by_address)

    assert (response.status_code, list(response.cookies)) == (200, [])
    assert "no-store" in response["Cache-Control"]
    assert client.post(path, headers=by_address).status_code == 405
    assert client.get("/requests/", headers=by_address, secure=True).status_code == 400
