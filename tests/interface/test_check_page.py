import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.interface.samples import CONFIG, STATE, XML, fit_file
from tests.support.browser import (
    PHONE,
    assert_accessible,
    assert_fits_the_screen,
    cells,
    plotted,
    watched_page,
)

_WALK = np.random.default_rng(0).normal(size=500).cumsum()
LOG = "Sample\theight\n" + "".join(f"{1000 * i}\t{x}\n" for i, x in enumerate(_WALK))


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.url, expected=["400", "422"], **PHONE) as opened:
        opened.goto("/#/check")
        yield opened


def add(page, files):
    """Waits for the verdict."""
    chosen = [
        {
            "name": name,
            "mimeType": "text/plain",
            "buffer": c if isinstance(c, bytes) else c.encode(),
        }
        for name, c in files.items()
    ]
    page.locator("input[type=file]").set_input_files(chosen)
    expect(page.locator(".verdict .badge")).to_be_visible()


def codes(page):
    return sorted(page.locator(".findings .badge").all_text_contents())


def codes_of_command(gainkeeper, files):
    for name, content in files.items():
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = json.loads(gainkeeper("check", *files, "--json").stdout)
    return sorted(finding["code"] for finding in result["findings"])


def test_a_configuration_is_checked(page):
    add(page, {"a.json": json.dumps(CONFIG, ensure_ascii=False).encode("utf-16")})
    shown = list(cells(page, "pente é").values())
    assert shown[2:7] == ["2.5", "0.750", "0.300", "0.6", "type"]
    expect(page.locator(".findings li").filter(has_text="short_reach")).to_contain_text("rate")
    assert_fits_the_screen(page)
    add(page, {"a.json": '{"operators": [],}'})
    expect(page.locator(".findings")).to_contain_text("trailing comma")


def test_an_added_state_file_and_log_make_it_a_judgement_of_the_run(page, gainkeeper):
    stuck = STATE.replace("200", "2000").replace("550", "900000")
    dropped = page.evaluate_handle(
        """xml => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([xml], "a.xml"));
            return transfer;
        }""",
        XML,
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    assert cells(page, "slide").items() >= {"Start": "1", "Exponent": "1"}.items()
    fresh = codes(page)

    add(page, later := {"a.xml.state": stuck, "a.log": LOG})
    assert codes(page) == codes_of_command(gainkeeper, {"a.xml": XML} | later) != fresh
    shown = cells(page, "slide")
    assert (shown["Tuning"], shown["#accept"]) == ("0.125", "2,000") and "stuck" in shown["State"]
    assert int(cells(page, "height")["ESS"]) < 20  # A random walk has hardly any.
    assert_fits_the_screen(page)
    assert_accessible(page)


def test_every_file_is_used_or_named(page):
    add(page, {"a.xml.state": STATE})
    expect(page.locator(".verdict")).to_contain_text("state file, without its analysis")
    add(page, {"a.xml": XML})
    expect(page.locator(".verdict")).to_contain_text("BEAST 2.7, with its state file")
    add(page, {"b.xml": XML})
    expect(page.locator(".findings")).to_contain_text("'a.xml' and 'b.xml' are each")

    page.get_by_role("button", name="Remove all").click()
    add(page, {"a.xml": XML, "values.json": '{"size": 0.25}', "a.fasta": ">one\nACGT\n"})
    assert cells(page, "slide")["Start"] == "0.25"
    expect(page.locator(".file", has_text="not used")).to_contain_text("a.fasta")


def test_files_are_known_by_their_content_as_in_the_command(page, gainkeeper):
    files = {"a.log": LOG, "a.xml.gz": gzip.compress(XML.encode()), "a.xml.txt": XML}
    for name, content in files.items():
        add(page, {name: content})
        assert codes(page) == codes_of_command(gainkeeper, {name: content}) != []
        page.get_by_role("button", name=f"Remove {name}").click()


def test_options_are_refused_at_their_field_and_apply_to_the_next_click(page):
    add(page, {"a.xml": XML})
    page.get_by_label("BEAST version").select_option("3")
    expect(page.locator(".verdict")).to_contain_text("under BEAST 3")
    assert cells(page, "slide").items() >= {"Target": "0.300", "Exponent": "0.6"}.items()

    (values := page.get_by_label("Values for $(name)")).fill("size=0.5")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download configuration").click(delay=150)
    assert json.loads(download.value.path().read_text())["operators"][0]["value"] == 0.5

    values.fill("size")
    values.press("Enter")
    expect(values).to_have_attribute("aria-invalid", "true")
    values.fill("")
    values.press("Enter")
    add(page, {"a.xml": XML.replace("$(size=1.0)", "$(size)")})
    expect(page.locator("main")).to_contain_text("Give it in “Values for $(name)”")


def test_a_fit_has_its_traces_phases_and_findings(page):
    text, path = fit_file()
    add(page, {"allpar.csv": text})
    exploration = page.get_by_label("Iterations before smoothing")
    expect(exploration).to_have_attribute("aria-invalid", "true")
    exploration.fill("10")
    exploration.press("Enter")
    expect(page.locator(".findings")).to_contain_text("exploration_too_short")
    assert plotted(page, "V")[0]["y"] == pytest.approx(path[:, 1], rel=1e-5)
    assert [(band["left"], band["right"]) for band in plotted(page, "V", "bands")] == [(10, 110)]
    assert cells(page, "omega2.V").items() >= {"Final value": f"{path[-1, 4]:.6g}"}.items()
    assert_fits_the_screen(page)
    assert_accessible(page)


def test_a_file_that_changed_after_it_was_chosen_is_named_as_the_cause(page, tmp_path):
    (file := tmp_path / "a.xml").write_text(XML)
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator(".verdict")).to_contain_text("No errors")
    file.unlink()
    page.get_by_label("BEAST version").select_option("3")
    expect(page.locator(".findings")).to_contain_text("a.xml has changed")
