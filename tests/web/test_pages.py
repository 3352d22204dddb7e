"""The pages in Chromium, and the API behind them."""

import io
import shutil

import httpx
import pandas as pd
import pydicom
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from emphysema_node.config import load_settings
from emphysema_node.jobs.site import open_site
from emphysema_node.web.app import create_app
from tests.kit import rewrites as r
from tests.kit.readback import dciodvfy_errors
from tests.kit.servers import RESULTS, eventually
from tests.kit.tables import fill

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=60_000)
        yield browser.new_page(http_credentials={"username": "anyone", "password": "long enough"})


def test_a_series_can_be_followed_found_viewed_downloaded_and_resent(page, new_node, archive, new_scan, tmp_path):
    node = new_node(archive.peer, node={"quiet_seconds": 2}, web={"password": "long enough"}).start()
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.goto(node.url)
    expect(page.get_by_text("No series was found")).to_be_visible()

    def of(date):
        named = {"PatientName": "Müller^Anna", "PatientID": "M-77", "SpecificCharacterSet": "ISO_IR 192"}
        return new_scan(rewrite=r.setting(**named, SeriesDescription=HOSTILE, StudyDate=date))

    earlier, scan, half = of("20240301"), of("20260301"), new_scan()
    for sent, state in ((earlier, "delivered"), (scan, "delivered"), (half, "refused")):
        node.send(sent.paths[: 30 if sent is half else None])
        node.reaches(sent.uid, state)
    expect(page.locator(".state")).to_have_text(["refused", "delivered", "delivered"])
    page.get_by_label("Patient or accession").fill("anna MULLER")
    page.get_by_label("Study from").fill("2025-01-01")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text(HOSTILE)).to_have_count(1)
    with page.expect_download() as export:
        page.get_by_text("Export as CSV").click()
    table = pd.read_csv(export.value.path())
    assert table.series_instance_uid.tolist() == [scan.uid]

    page.get_by_role("link", name="Müller Anna").click()
    expect(page.locator(".index")).to_have_text(f"{table.emphysema_index_percent[0]:.1f}%")
    expect(page.get_by_role("heading", name="Change")).to_be_visible()
    page.wait_for_load_state()
    assert page.locator("img").evaluate_all("all => all.filter(each => each.naturalWidth > 0).length") == 11
    with page.expect_response("**/slices/**") as overlaid:
        page.get_by_label("airway").uncheck()
    with page.expect_response("**/slices/**") as plain:
        page.get_by_label("lung", exact=True).uncheck()
    assert overlaid.value.body() != plain.value.body()
    with page.expect_download() as download:
        page.get_by_text("report.sr.dcm").click()
    assert pydicom.dcmread(download.value.path()).SOPInstanceUID in archive.uids()

    eventually(lambda: len(archive.received) == 2 * RESULTS + 1)
    page.get_by_role("button", name="Resend").click()
    eventually(lambda: len(archive.received) == 3 * RESULTS + 1)
    page.get_by_role("button", name="Re-run").click()
    eventually(lambda: node.events("examined")[-1]["outcome"] == "unchanged")
    page.get_by_role("link", name="Peers").click()
    page.get_by_role("button", name="Echo").click()
    expect(page.locator("output")).to_have_text("It answers.")
    assert not faults
    assert all(url.startswith((node.url, "data:")) for url in requested)

    (notice,) = node.data.glob("results/*/notice.sc.dcm")
    assert not dciodvfy_errors(notice)
    assert pydicom.dcmread(notice).SOPInstanceUID in archive.uids()
    metrics = httpx.get(f"{node.url}/metrics", trust_env=False).text
    samples = {
        (s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(metrics) for s in f.samples
    }
    assert (samples["emphysema_series", "refused"], samples["emphysema_analysis_seconds_count",]) == (1, 2)
    assert "M-77" not in metrics + node.log.read_text()


@pytest.fixture
def new_client(new_node, archive):
    def make(rows=0, **sections):
        site = open_site(load_settings(new_node(archive.peer, **sections).config))
        fill(site, rows)
        return TestClient(create_app(site, dict, dict), "http://localhost:8080")

    return make


def test_beyond_loopback_only_health_and_metrics_are_served_without_a_password(new_client):
    client = new_client(web={"host": "0.0.0.0"})
    routes = {
        path.format(uid="1.2", name="x", operation="rerun"): next(iter(methods))
        for path, methods in client.app.openapi()["paths"].items()
    }
    routes |= dict.fromkeys(
        ("/", "/peers", "/series/1.2", "/series/1.2/slices/0.png", "/series/1.2/figures/a.svg"), "get"
    )
    served = {path for path, method in routes.items() if client.request(method, path).status_code != 403}
    assert served == {"/healthz", "/readyz", "/metrics"}


def test_the_password_is_needed_and_guessing_is_limited(new_client):
    client = new_client(web={"host": "0.0.0.0", "password": "long enough"})
    assert [client.get("/", auth=auth).status_code for auth in (None, ("a", "long enough"))] == [401, 200]
    assert [client.get("/", auth=("a", "wrong")).status_code for _ in range(21)] == [401] * 20 + [429]


def test_host_and_origin_are_checked(new_client):
    client = new_client(web={"names": ["Node.example.org"]})
    hosts = ("node.example.org", "[::1]:8080", "127.0.0.1:1", "rebound.example.com", "localhost.example.com")
    assert [client.get("/", headers={"host": host}).status_code for host in hosts] == [200, 200, 200, 400, 400]
    origins = ("http://localhost:8080", "http://localhost:9", "https://other.example.com", "null")
    answers = [client.post("/api/series/1.2/rerun", headers={"origin": origin}) for origin in origins]
    assert [answer.status_code for answer in answers] == [404, 403, 403, 403]


def test_paging_and_searching_find_each_series_once(new_client, database):
    client, seen = new_client(450, node=database), [""]
    while found := client.get("/api/series", params={"after": seen[-1], "limit": 70}).json():
        seen += [series["uid"] for series in found]
    assert len(seen[1:]) == len(set(seen[1:])) == 450
    assert len(pd.read_csv(io.BytesIO(client.get("/api/scores.csv?state=refused").content))) == 45
    counts = [len(client.get("/api/series", params={"q": q}).json()) for q in ("acc000017", "%", "' OR 1=1", seen[5])]
    assert counts == [1, 0, 0, 1]
    assert [client.get(path).status_code for path in ("/?since=soon", "/?q=%00", "/series/x", "/?state=")] == [
        422,
        422,
        404,
        200,
    ]
