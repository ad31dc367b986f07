import json
import math
import re
import struct
from base64 import b64decode
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from gainkeeper.cli.demo_model import sample_model
from tests.interface.samples import CONFIG, reject
from tests.support.api import new_name
from tests.support.browser import (
    PHONE,
    assert_accessible,
    assert_fits_the_screen,
    cells,
    place_on_screen,
    plot_box,
    plot_of,
    plotted,
    watched_page,
)
from tests.support.gains import power
from tests.support.service import wait_until

HOSTILE = ["<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<b>&amp;", "__proto__"]


@pytest.fixture
def name(client):
    """A run whose operator `rate` has had 60 proposals rejected under the gain 1/(k + 1)."""
    client.put_run(name := new_name(), CONFIG)
    reject(client, name, "rate", 60)
    return name


def x_span(page, title):
    return plot_of(page, title).evaluate("({model}) => [model.x_range.start, model.x_range.end]")


def reading(page, title):
    return plot_box(page, title).get_by_role("status")


def with_statistic(client, observations):
    """Under a gain of 1, its trace is the observations."""
    config = {"statistics": [{"id": "s", "gain": {"kind": "constant", "value": 1}}]}
    client.put_run(name := new_name(), config)
    client.report(name, {"statistics": {"s": {"iteration": 1, "observations": observations}}})
    return name


def test_a_run_is_drawn_with_its_events_and_followed(page, client):
    client.put_run(name := new_name(), CONFIG)
    reject(client, name, "rate", 20)
    client.put_run(name, CONFIG, mode="resume")
    reject(client, name, "rate", 10)
    page.goto(f"/#/runs/{name}")

    gains = [1 / (k + 1) for k in range(1, 32)]
    values = [math.exp(-0.234 * sum(gains[:made])) for made in range(31)]
    shown = list(cells(page, "rate").values())
    assert shown[2:10] == [
        f"{values[-1]:.4g}",
        "0",
        "30",
        "0.250",
        "0.000",
        "0.234",
        "1",
        "fallback",
    ]
    value = plotted(page, "Value")[-1]
    assert (value["name"], value["y"]) == ("rate", pytest.approx(values))
    mark = plotted(page, "Value", "marks")[-1]
    assert (mark["name"], mark["y"]) == ("rate resumed", pytest.approx(values[20]))
    assert plotted(page, "Gain")[-1]["y"] == pytest.approx(gains)
    assert plotted(page, "Acceptance")[-1]["y"][1:] == [0] * 30
    assert [level["y"] for level in plotted(page, "Acceptance", "levels")] == [0.3, 0.234]

    with page.expect_download() as download:
        page.get_by_role("button", name="Download snapshot").click()
    assert json.loads(download.value.path().read_text()) == client.get_snapshot(name)

    switched = CONFIG | {"schedule": {"gain_exponent": 0.7}}
    client.put_run(name, switched, mode="resume", on_change="switch")
    reject(client, name, "rate", 5)
    client.freeze(name, operators=["pente é", "rate"])
    events = page.locator(".events li > :last-child")
    expect(events.first).to_have_text("Tuning was frozen. This applies to 'pente é' and 'rate'.")
    expect(events.nth(1)).to_contain_text(
        "For 'rate', the configuration changes gain from power (exponent 1, offset 1) to power"
    )
    marks = [(mark["name"], mark["x"]) for mark in plotted(page, "Value", "marks")]
    assert marks[-3:] == [("rate resumed", 21), ("rate switched", 31), ("rate frozen", 36)]


def test_a_run_that_is_made_again_under_its_name_replaces_the_old_one(page, client, name):
    page.goto(f"/#/runs/{name}")
    expect(page.locator(".findings")).to_contain_text("short_reach")
    plot_of(page, "Value")
    client.delete_run(name)
    client.put_run(name, {"operators": [{"id": "rate", "type": "random_walk", "value": 7}]})
    client.report(name, {"operators": {"rate": {"proposals": 1, "accepted": 1}}})
    expect(page.locator(".facts").first).to_contain_text("no findings")
    assert cells(page, "rate").items() >= {"#accept": "1", "#reject": "0"}.items()
    wait_until(lambda: [line["y"][0] for line in plotted(page, "Value")] == [7])


def test_a_refresh_keeps_the_focus_the_selection_and_the_zoom(page, client, name):
    page.goto(f"/#/runs/{name}")
    page.mouse.move(*place_on_screen(page, "Gain", 2, 0.4))
    page.mouse.down()
    page.mouse.move(*place_on_screen(page, "Gain", 20, 0.03), steps=3)
    page.mouse.up()
    (box := page.get_by_label("Plot rate")).focus()
    page.locator(".findings p").first.evaluate("text => getSelection().selectAllChildren(text)")
    selected = page.evaluate("getSelection().toString()")

    reject(client, name, "rate", 40)
    wait_until(lambda: len(plotted(page, "Gain")[-1]["y"]) == 101)
    expect(box).to_be_focused()
    assert page.evaluate("getSelection().toString()") == selected != ""
    assert x_span(page, "Gain") == pytest.approx([2, 20], rel=0.03)
    page.mouse.dblclick(*place_on_screen(page, "Gain", 10, 0.2))
    assert x_span(page, "Gain")[1] > 101


def test_the_pointer_reads_the_nearest_of_close_lines(page, client):
    """Six lines, about 5 pixels apart."""
    rows = [[k + 0.8 * line for line in range(6)] for k in range(1, 31)]
    page.goto(f"/#/runs/{with_statistic(client, rows)}")
    for k, row in enumerate(rows, 1):
        page.mouse.move(*place_on_screen(page, "Value", k, row[k % 6] + (-1) ** k * 0.25))
        assert reading(page, "Value").inner_text() == f"s[{k % 6}] {row[k % 6]:g} at iteration {k}"


def test_a_large_statistic_has_enough_digits_to_show_its_changes(page, client):
    page.goto(f"/#/runs/{with_statistic(client, [-123456.7712, -123456.7734, -123456.79])}")
    assert cells(page, "s")["Value"] == "-123456.79"
    page.mouse.move(*place_on_screen(page, "Value", 1, -123456.7712))
    expect(reading(page, "Value")).to_have_text("s -123456.7712 at iteration 1")


def test_grid_lines_are_at_the_labels_of_a_short_log_axis(page, name):
    page.goto(f"/#/runs/{name}")
    labels, grid = plot_of(page, "Gain").evaluate(
        """view => {
            const [axis, grid] = [view.model.yaxes[0], view.model.ygrids[0]].map(model =>
                view.owner.get_one(model));
            const [, lines] = grid.grid_coords("major");
            return [axis.model.formatter.doFormat(axis.tick_coords.major[1]), lines.map(y => y[0])];
        }"""
    )
    assert labels == ["0.02", "0.05", "0.1", "0.2", "0.5"]
    assert grid == pytest.approx([0.02, 0.05, 0.1, 0.2, 0.5])


def test_a_plot_is_read_zoomed_and_saved_by_keyboard(page, name):
    page.goto(f"/#/runs/{name}?plot=rate")
    whole = x_span(page, "Gain")
    plot_box(page, "Gain").focus()
    for key, text in {
        "Home": "0.5 at proposal 1",
        "Shift+ArrowRight": "0.08333 at proposal 11",
    }.items():
        page.keyboard.press(key)
        expect(reading(page, "Gain")).to_have_text(f"rate {text}")
    page.keyboard.press("+")
    start, end = x_span(page, "Gain")
    assert start < 11 < end and end / start == pytest.approx(math.sqrt(whole[1] / whole[0]))
    page.keyboard.press("Escape")
    assert x_span(page, "Gain") == whole

    page.evaluate("""() => {
        const write = CanvasRenderingContext2D.prototype.fillText;
        window.written = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
            written.push(text);
            write.call(this, text, ...place);
        };
    }""")
    page.keyboard.press("Shift+Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    width, height = struct.unpack(">II", download.value.path().read_bytes()[16:24])
    assert width > 1500 and height > 950
    assert {f"{name} · Gain", "rate", "proposal", "Gain"} <= set(page.evaluate("written"))


def test_findings_reach_operators_whose_ids_are_numbers(page, client):
    operators = [{"id": "2", "value": 1}, {"id": "1", "type": "random_walk", "value": 1}]
    client.put_run(name := new_name(), {"operators": operators, "planned_steps": 100_000})
    page.goto(f"/#/runs/{name}")
    expect(page.locator("tbody .name > span")).to_have_text(["2", "1"])
    assert [cells(page, key)["State"] for key in "21"] == ["short_reach", "tuning"]


def test_operators_in_trouble_come_first_and_eight_can_be_plotted(page, client):
    troubled = [f"op{i}" for i in (7, 13, 22, 31, 39)]
    operators = [{"id": f"op{i}", "value": 1, "gain_exponent": 0.6} for i in range(40)]
    client.put_run(name := new_name(), {"operators": operators})
    for key in troubled:
        reject(client, name, key, 2000)
    page.goto(f"/#/runs/{name}")
    legend = page.locator(".legend").first.locator("> span")
    expect(legend).to_have_text(troubled)
    for key in ("op0", "op1", "op2"):
        page.get_by_label(f"Plot {key}", exact=True).check()
    page.reload()
    expect(legend).to_have_text(["op0", "op1", "op2", *troubled, "Untick one to plot another."])
    expect(page.get_by_label("Plot op3", exact=True)).to_be_disabled()


def test_500_operators_can_be_sorted_searched_and_read_on_a_phone(browser, service, client):
    name, ids = "long-" * 20 + new_name(), [f"StrictClockRateScaler.c:{i}" for i in range(500)]
    client.put_run(name, {"operators": [{"id": key, "value": 1} for key in ids]})
    counts = {key: {"proposals": 500, "accepted": 499 - i} for i, key in enumerate(ids)}
    client.report(name, {"operators": counts})
    with watched_page(browser, service.url, **PHONE) as page:
        page.goto(f"/#/runs/{name}")
        for cell in (0, 1):
            expect(page.locator("tbody td").nth(cell)).to_be_in_viewport(ratio=1)
        page.wait_for_function("""() => {
            document.querySelector(".scroller").scrollBy(0, 1e6);
            return document.querySelector("tbody").rows.length === 500;
        }""")
        page.locator("th button", has_text="#accept").click()
        expect(page.locator("tbody .name").first).to_have_text(ids[499])
        page.locator("[aria-label='Filter operators']").fill("C:321")
        page.get_by_label(f"Plot {ids[321]}").check()
        wait_until(lambda: ids[321] in [line["name"] for line in plotted(page, "Value")])

        page.touchscreen.tap(*place_on_screen(page, "Gain", 501, 1 / 502))
        expect(reading(page, "Gain")).to_contain_text("0.001992 at proposal 501")
        page.get_by_role("button", name="Zoom in: Gain").tap()
        assert x_span(page, "Gain")[0] > 10
        assert_fits_the_screen(page)


def test_estimates_are_drawn_and_all_their_numbers_can_be_opened(page, client):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(200, 20)) @ rng.normal(size=(20, 20))
    config = {
        "statistics": [{"id": key, "gain": power(1)} for key in ("first", "pair")],
        "regressions": [{"id": "line", "dimension": 2, "method": "rls"}],
        "covariances": [{"id": "shape", "dimension": 20, "gain": power(1)}],
    }
    line = {"x": [[1, t] for t in range(50)], "y": [3 - 2 * t for t in range(50)]}
    report = {
        "statistics": {"pair": {"iteration": 1, "observations": [[2, 10], [4, 20], [9, 60]]}},
        "regressions": {"line": line},
        "covariances": {"shape": {"draws": draws.tolist()}},
    }
    client.put_run(name := new_name(), config)
    client.report(name, report)
    page.goto(f"/#/runs/{name}")
    expect(page.get_by_text("Plots appear with the first report.")).to_be_visible()
    page.get_by_label("Plot pair").check()
    means = {line["name"]: line["y"][-3:] for line in plotted(page, "Value")}
    assert means == {"pair[0]": pytest.approx([2, 3, 5]), "pair[1]": pytest.approx([10, 15, 30])}
    ends = [line["y"][-1] for line in plotted(page, "Coefficient")]
    assert ends == pytest.approx([3, -2], rel=0.01)

    page.get_by_text("All 20 numbers").click()
    assert float(cells(page, "shape[19]")["Variance"]) == pytest.approx(draws[:, 19].var(), 1e-5)
    correlations = np.corrcoef(draws.T)
    page.mouse.move(*place_on_screen(page, "Correlations", 17, 4))
    expect(reading(page, "Correlations")).to_have_text(f"4 and 17 {correlations[4, 17]:.3f}")
    i, j = np.unravel_index(np.abs(np.triu(correlations, 1)).argmax(), (20, 20))
    strongest = page.get_by_role("group", name="Strongest correlations").get_by_role("cell")
    expect(strongest.first).to_have_text(f"{i} and {j}")


def test_weights_mixing_an_array_and_an_operators_covariance_are_shown(page, client):
    sample_model(client, name := new_name(), 3200, 0)
    run, past = client.get_run(name), client.history(name).weights
    page.goto(f"/#/runs/{name}")

    lines = {line["name"]: line["y"][::2] for line in plotted(page, "Weights")}
    assert lines == past.probabilities and len(past.steps) > 1
    assert cells(page, "curve", "Weights")["Declared"] == "6.25%"
    key, slowest = min(run.weights.quantities.items(), key=lambda quantity: quantity[1].ess)
    shown = cells(page, key, "Quantities")
    assert shown["ESS"] == f"{slowest.ess:.0f}"
    assert re.fullmatch(r"\d+ (second|minute)s?", shown["Time left"])

    values = np.frombuffer(b64decode(run.operators["effects"].values.float64))
    bars = plotted(page, "Distribution", "bars")
    edges = [0, *(bar["right"] for bar in bars[:-1]), np.inf]
    assert [bar["top"] for bar in bars] == np.histogram(values, edges)[0].tolist()
    expect(page.get_by_text(f"median {np.median(values):.4g}")).to_be_visible()

    factor = np.array(run.operators["curve"].covariance.factor)
    deviations = np.linalg.norm(factor, axis=1)
    assert plotted(page, "Standard deviations")[0]["y"] == pytest.approx(deviations)
    correlation = factor[1] @ factor[2] / deviations[1] / deviations[2]
    assert cells(page, "1 and 2")["Correlation"] == f"{correlation:.3f}"
    assert_accessible(page)


def test_names_stay_text(page, client):
    name = f"<i>é 100% #?&+$$x$${new_name()}"
    client.put_run(name, {"operators": [{"id": key, "value": 1} for key in HOSTILE]})
    reject(client, name, HOSTILE[2], 9)
    page.goto(f"/#/runs?filter={quote(name)}")
    page.get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.locator("tbody .name")).to_have_text(HOSTILE)
    expect(page.locator(".legend").first.locator("> span")).to_have_text(HOSTILE)
    page.mouse.move(*place_on_screen(page, "Gain", 4.1, 1 / 5.1))
    expect(reading(page, "Gain")).to_have_text(f"{HOSTILE[2]} 0.2 at proposal 4")
    with page.expect_download():
        page.get_by_role("button", name="Save: Gain").click()
    expect(page.locator("main script, main img")).to_have_count(0)
