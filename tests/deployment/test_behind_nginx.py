"""deploy/nginx.conf, with TLS, in front of `serve`."""

import json
import shutil
import subprocess

import pytest
import requests
from requests.adapters import HTTPAdapter

from tests.deployment.steps import ROOT, sign_in
from tests.support.certificates import self_signed
from tests.support.installation import Installation, answers, free_port, kill_tree, wait_for
from tests.support.requirements import need

pytestmark = pytest.mark.servers

CLIENT = "127.0.0.7"  # not the proxy's address, so the two can be told apart
METRICS_TOKEN = "a-token-for-prometheus"


class FromAnotherAddress(HTTPAdapter):
    def init_poolmanager(self, *args, **options):
        super().init_poolmanager(*args, source_address=(CLIENT, 0), **options)


def start_nginx(site, plain, secure):
    server = (ROOT / "deploy/nginx.conf").read_text()
    for example, ours in {
        "server 127.0.0.1:8000": f"server {site.url.removeprefix('http://')}",
        "listen 80": f"listen {plain}",
        "listen 443": f"listen {secure}",
        "https://retention.example.com": f"https://{secure}",
        "/etc/ssl/retention-console": str(site.folder),
    }.items():
        assert example in server
        server = server.replace(example, ours)
    scratch = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    (site.folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {' '.join(scratch)}\n{server} }}"
    )
    nginx = need(shutil.which("nginx"), "nginx on PATH")
    return subprocess.Popen([nginx, "-p", site.folder, "-c", "nginx.conf", "-e", "stderr"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    plain, secure = (f"127.0.0.1:{free_port()}" for _ in range(2))
    with Installation(
        tmp_path_factory.mktemp("behind-nginx"),
        RETENTION_PUBLIC_URL=f"https://{secure}",
        RETENTION_TRUSTED_PROXIES="127.0.0.1",
        RETENTION_METRICS_TOKEN=METRICS_TOKEN,
    ) as site:
        site.certificate, site.plain, site.public = (
            self_signed(site.folder),
            f"http://{plain}",
            f"https://{secure}",
        )
        site.set_up(auditor=["auditor"])
        site.serve("--no-worker")
        nginx = start_nginx(site, plain, secure)
        try:
            wait_for(lambda: nginx.poll() is not None or (site.folder / "nginx.pid").exists(), "nginx")
            assert nginx.poll() is None
            yield site
        finally:
            kill_tree(nginx)


@pytest.fixture
def browser(site):
    with requests.Session() as browser:
        browser.trust_env, browser.verify = False, str(site.certificate.chain)
        browser.mount("https://", FromAnotherAddress())
        yield browser


def test_djangos_deployment_check_is_clean(site):
    assert "no issues" in site.manage("check", "--deploy", "--fail-level=WARNING").stdout


def test_plain_http_leads_only_to_https_but_for_probes(site, browser):
    for door in (site.plain, site.url):
        answer = browser.get(f"{door}/requests/", allow_redirects=False)
        assert (answer.status_code, answer.headers["Location"]) == (301, f"{site.public}/requests/")
    assert answers(f"{site.url}/healthz")


def test_signing_in_gives_secure_cookies_and_a_strict_policy(site, browser):
    page = sign_in(browser, site.public, "auditor")

    assert (page.status_code, page.url) == (200, f"{site.public}/")
    cookies = {cookie.name: cookie for cookie in browser.cookies}
    assert cookies["sessionid"].has_nonstandard_attr("HttpOnly")
    assert all(cookie.secure for cookie in cookies.values())
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "*" not in policy
    assert page.headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert browser.get(f"{site.public}/static/console/js/console.js").ok


def test_the_log_and_the_audit_history_have_the_clients_true_address(site, browser):
    browser.headers.update({"X-Forwarded-For": "203.0.113.7", "X-Request-ID": "chosen-by-the-client"})
    request_id = sign_in(browser, site.public, "auditor").headers["X-Request-ID"]

    lines = [json.loads(line) for line in site.log.read_text().splitlines() if line.startswith("{")]
    assert [line["address"] for line in lines if line.get("request_id") == request_id] == [CLIENT]
    assert request_id != "chosen-by-the-client"
    token = {"Authorization": f"Bearer {site.api('auditor').token}"}
    entries = browser.get(f"{site.public}/api/v1/audit/?actor=auditor", headers=token).json()["results"]
    assert {entry["address"] for entry in entries} == {CLIENT}


def test_prometheus_can_read_the_metrics(site, browser):
    scrape = browser.get(f"{site.public}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})

    assert "retention_requests_pending 0" in scrape.text
    promtool = need(shutil.which("promtool"), "promtool on PATH")
    subprocess.run([promtool, "check", "metrics"], input=scrape.content, check=True)
