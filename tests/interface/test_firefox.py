"""The main flows of the pages, in a second browser."""

import json

import pytest

from tests.interface.samples import CONFIG, STATE, XML, fit_file, reject
from tests.support.api import new_name
from tests.support.firefox import firefox
from tests.support.service import wait_until

TAB, ENTER, END, HOME = "\ue004", "\ue006", "\ue010", "\ue011"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def tab(downloads):
    with firefox(downloads) as opened:
        yield opened
        assert opened.errors == []


def painted(tab, title):
    box = f".plot[aria-label='Plot of {title}']"
    tab.wait_for(box)
    tab.wait_for(f"{box}[aria-busy=false]")
    return box


def saved(folder, pattern):
    return wait_until(lambda: [p.read_bytes() for p in folder.glob(pattern) if p.stat().st_size])[0]


def test_a_run_is_found_followed_read_and_saved(tab, service, client, downloads):
    client.put_run(name := new_name(), CONFIG)
    reject(client, name, "rate", 19)
    tab.goto(service.url)
    tab.click(".heading input")
    tab.type(name)
    tab.wait_for(".heading", "1 run")
    tab.wait_for("tbody", "short_reach")
    tab.click(f"a[href$='{name}']")
    tab.wait_for(".facts", "19 of 100,000 proposals")
    reject(client, name, "rate", 20)
    tab.wait_for(".facts", "39 of 100,000 proposals")

    tab.click("[aria-label='Plot pente é']")
    tab.click(plot := painted(tab, "Gain"))
    tab.wait_for(f"{plot} .reading", "rate")
    tab.type(HOME)
    tab.wait_for(f"{plot} .reading", "rate 0.5 at proposal 1")
    tab.click("[aria-label='Save: Gain']")
    assert saved(downloads, "*Gain.png").startswith(b"\x89PNG")


def test_gains_are_compared(tab, service):
    tab.goto(f"{service.url}/#/explore")
    tab.wait_for(".gains", f"{sum(1 / k for k in range(2, 20_002)):.4g}")
    tab.click("[name='gain.exponent']")
    tab.type(f"{END},5{TAB}")
    tab.wait_for("[aria-invalid] + .refusal", "(got 1.5)")
    painted(tab, "Simulated value")


def test_files_are_checked(tab, service, downloads, tmp_path):
    for name, text in {"a.xml": XML, "a.xml.state": STATE, "fit.csv": fit_file()[0]}.items():
        (tmp_path / name).write_text(text)
    tab.goto(f"{service.url}/#/check")
    tab.choose_files(tmp_path / "a.xml", tmp_path / "a.xml.state")
    tab.wait_for(".verdict", "with its state file")
    tab.click(".verdict button:last-child")
    assert json.loads(saved(downloads, "snapshot.json"))["operators"]["slide"]["value"] == 0.125

    tab.click(".files > button")
    tab.choose_files(tmp_path / "fit.csv")
    tab.click("[name=exploration]")
    tab.type(f"10{ENTER}")
    tab.wait_for(".findings", "exploration_too_short")
    painted(tab, "V")


def test_a_token_is_asked_for(tab, guarded):
    tab.goto(guarded.url)
    tab.click("[name=token]")
    tab.type(f"read{ENTER}")
    tab.wait_for("main", "No runs yet")
