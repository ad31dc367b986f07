"""The list of runs, signing in, and what all pages do when the service fails."""

import signal
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from gainkeeper import Client
from tests.interface.samples import CONFIG, XML, reject
from tests.support.browser import (
    PHONE,
    assert_accessible,
    assert_fits_the_screen,
    cells,
    watched_page,
)
from tests.support.gains import power
from tests.support.service import Service

RUNS = 621


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, as tests count its runs and stop it."""
    with Service(tmp_path_factory.mktemp("dashboard")) as running:
        yield running


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url, retry_for=5) as connected:
        for index in range(RUNS):
            connected.put_run(f"run {index:03}", {})
        yield connected


def test_sorting_and_filtering_cover_the_runs_that_are_not_loaded(page, client):
    client.put_run("zz Étude", {})
    page.goto("/")
    names = page.locator("tbody .name")
    expect(page.get_by_text("500 runs so far")).to_be_visible()
    page.get_by_role("button", name="Updated").click()
    expect(names.first).to_have_text("zz Étude")
    page.get_by_role("searchbox").fill("étude")
    expect(names).to_have_text(["zz Étude"])
    page.get_by_role("searchbox").fill("run 999")
    expect(page.get_by_text("No run has that in its name")).to_be_visible()
    page.get_by_role("searchbox").fill("RUN ")
    page.get_by_role("button", name="Load more").click()
    expect(page.get_by_text(f"{RUNS} runs", exact=True)).to_be_visible()


def test_the_list_is_the_same_after_a_visit_to_a_run(page, client):
    page.goto("/")
    page.get_by_role("searchbox").fill("run 1")
    expect(page.get_by_text("100 runs", exact=True)).to_be_visible()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("tbody .name").first).to_have_text("run 199")
    page.get_by_role("link", name="run 150").scroll_into_view_if_needed()
    (link := page.get_by_role("link", name="run 120")).click()
    expect(page.get_by_text("This run is empty")).to_be_visible()
    page.go_back()
    expect(link).to_be_in_viewport()
    expect(page.get_by_role("searchbox")).to_have_value("run 1")
    expect(page.locator("tbody .name").first).to_have_text("run 199")


def test_a_fit_counts_iterations_and_findings_are_seen_at_a_glance(browser, service, client):
    fit, long = "glance fit", "glance " + "long-" * 20
    client.put_run(fit, {"statistics": [{"id": "s", "gain": power(1)}], "planned_steps": 100})
    client.report(fit, {"statistics": {"s": {"iteration": 1, "observations": [1] * 100}}})
    client.put_run(long, CONFIG)
    with watched_page(browser, service.url, **PHONE) as page:
        page.goto("/#/runs?filter=glance")
        assert cells(page, fit).items() >= {"Iterations": "100", "Of planned": "100%"}.items()
        expect(page.get_by_text("short_reach")).to_be_in_viewport(ratio=1)
        assert_fits_the_screen(page)
        assert_accessible(page)
        page.get_by_role("link", name=fit).click()
        expect(page.locator(".facts").first).to_contain_text("100 of 100 iterations")
        expect(page.locator(".facts").first).not_to_contain_text("proposals")


def test_a_hung_or_dead_service_is_noticed_and_pages_recover(browser, service, client):
    client.put_run(name := "watched", CONFIG)
    with watched_page(browser, service.url, expected=["net::ERR_"]) as page:
        notice, live = page.get_by_role("alert"), page.get_by_text("live", exact=True)
        page.goto(f"/#/runs/{name}")
        expect(page.get_by_text("0 of 100,000 proposals")).to_be_visible()
        reject(client, name, "rate", 5)
        expect(live).to_be_visible()

        service.process.send_signal(signal.SIGSTOP)
        try:
            expect(notice).to_contain_text("did not respond within 10 seconds")
            assert not live.is_visible()
        finally:
            service.kill()
        expect(notice).to_contain_text("did not respond. Check that it is running.")
        page.get_by_role("link", name="Runs").click()
        expect(page.get_by_role("heading", name="Runs")).to_be_visible()
        expect(notice).to_contain_text("did not respond")
        service.start()
        expect(page.get_by_text("500 runs so far")).to_be_visible()
        expect(notice).to_be_hidden()


def test_a_page_waits_for_its_run(browser, service, client):
    name = "not yet"
    with watched_page(browser, service.url, expected=["404"]) as page:
        page.goto(f"/#/runs/{quote(name)}")
        expect(page.get_by_role("alert")).to_contain_text("no run named 'not yet'")
        client.put_run(name, CONFIG)
        expect(page.get_by_text("0 of 100,000 proposals")).to_be_visible()
        client.delete_run(name)
        expect(page.get_by_text("0 of 100,000 proposals")).to_be_hidden()
        page.goto("/#/runs/cut%C3")
        expect(page.get_by_role("alert")).to_contain_text("no run named 'cut")


def test_a_token_is_asked_for_and_an_empty_service_says_what_to_do(browser, guarded):
    with watched_page(browser, guarded.url, expected=["401", "404"]) as page:
        sign_out = page.get_by_role("button", name="Sign out")
        page.goto("/")
        page.get_by_label("Token").fill("wrong")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_label("Token")).to_have_accessible_description(
            "The service does not know that token."
        )
        assert not sign_out.is_visible()
        assert_accessible(page)

        page.get_by_label("Token").fill("read")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("main")).to_contain_text("gainkeeper demo")
        page.get_by_role("link", name="check its file").click()
        file = {"name": "a.xml", "mimeType": "text/xml", "buffer": XML.encode()}
        page.locator("input[type=file]").set_input_files(file)
        assert cells(page, "slide")["Start"] == "1"
        page.goto("/#/runs/secret")
        expect(page).to_have_title("secret · Gainkeeper")
        sign_out.click()
        expect(page).to_have_title("Sign in · Gainkeeper")


def test_pages_may_run_only_the_services_own_scripts(page):
    policy = page.goto("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
