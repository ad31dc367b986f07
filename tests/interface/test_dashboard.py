import json
import math
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from gainkeeper import Client
from tests.interface.samples import CONFIG, STATE, XML
from tests.support.api import new_name
from tests.support.browser import plot_of, plotted, watched_page
from tests.support.service import Service, wait_until

PHONE = {"width": 360, "height": 740}
HOSTILE = ["<script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<b>&amp;", "__proto__"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, so that other tests' runs do not push these off the list's first page."""
    with Service(tmp_path_factory.mktemp("dashboard")) as running:
        yield running


@pytest.fixture(scope="module")
def client(service):
    with Client(service.url, retry_for=0) as connected:
        yield connected


def cells(page, text):
    row = page.get_by_role("row").filter(has=page.get_by_text(text, exact=True))
    expect(row).to_be_visible()
    return [cell.strip() for cell in row.get_by_role("cell").all_text_contents()]


def upload(page, **texts):
    files = [
        {"name": f"a.{suffix}", "mimeType": "text/plain", "buffer": content}
        for suffix, content in texts.items()
    ]
    page.locator("input[type=file]").set_input_files(files)


def assert_fits_the_screen(page):
    assert page.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"]


def reject(client, name, operator, times):
    client.replay(name, [operator] * times, [False] * times, [-math.inf] * times)


def place_on_screen(page, title, x, y):
    return plot_of(page, title).evaluate(
        """({el, frame}, [x, y]) => {
            el.scrollIntoView();
            const {left, top} = el.getBoundingClientRect();
            return [left + frame.x_scale.compute(x), top + frame.y_scale.compute(y)];
        }""",
        [x, y],
    )


def x_span(page, title):
    return plot_of(page, title).evaluate("({model}) => [model.x_range.start, model.x_range.end]")


def test_a_run_is_listed_with_its_findings_and_drawn_with_its_events(page, client):
    name = new_name()
    client.put_run(name, CONFIG)
    reject(client, name, "rate", 20)
    client.put_run(name, CONFIG, mode="resume")
    reject(client, name, "rate", 10)
    switched = CONFIG | {"schedule": {"gain_exponent": 0.7}}

    page.goto("/")
    page.get_by_role("searchbox").fill(name)
    expect(page.get_by_role("row").filter(has_text=name)).to_contain_text("short_reach")
    page.get_by_role("link", name=name).click()

    gains = [1 / (k + 1) for k in range(1, 32)]
    values = [math.exp(-0.234 * sum(gains[:made])) for made in range(31)]
    assert cells(page, "rate")[1:8] == [
        f"{values[-1]:.4g}",
        "0",
        "30",
        "0.250",
        "0.000",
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

    client.put_run(name, switched, mode="resume", on_change="switch")
    reject(client, name, "rate", 5)
    expect(page.get_by_text("35 of 100,000 proposals")).to_be_visible()
    expect(page.get_by_text("live", exact=True)).to_be_visible()
    wait_until(lambda: len(plotted(page, "Value")[-1]["y"]) == 36)
    marks = [(mark["name"], mark["x"]) for mark in plotted(page, "Value", "marks")]
    assert marks[-2:] == [("rate resumed", 21), ("rate switched", 31)]


def test_a_plot_keeps_its_zoom_while_the_run_goes_on_and_can_be_saved(page, client):
    name = new_name()
    client.put_run(name, CONFIG)
    reject(client, name, "rate", 60)
    page.goto(f"/#/runs/{name}")
    labels = plot_of(page, "Gain").evaluate(
        "({axis_views: [, y]}) => y.model.formatter.doFormat(y.tick_coords.major[1])"
    )
    assert labels == ["0.02", "0.05", "0.1", "0.2", "0.5"]

    page.mouse.move(*place_on_screen(page, "Gain", 2, 0.4))
    page.mouse.down()
    page.mouse.move(*place_on_screen(page, "Gain", 20, 0.03), steps=5)
    page.mouse.up()
    reject(client, name, "rate", 40)
    wait_until(lambda: len(plotted(page, "Gain")[-1]["y"]) == 101)
    assert x_span(page, "Gain") == pytest.approx([2, 20], rel=0.03)
    page.mouse.dblclick(*place_on_screen(page, "Gain", 10, 0.2))
    wait_until(lambda: x_span(page, "Gain")[1] > 101)

    with page.expect_download() as download:
        page.get_by_role("img", name="Plot of Gain").get_by_title("Save").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_the_filter_finds_runs_that_are_not_loaded(page, client):
    for index in range(501):
        client.put_run(f"zz {index:03}", {})
    page.goto("/")
    expect(page.get_by_text("500 runs so far")).to_be_visible()
    page.get_by_role("searchbox").fill("ZZ 500")
    expect(page.locator("tbody .name")).to_have_text(["zz 500"])
    page.get_by_role("searchbox").fill("zz 501")
    expect(page.get_by_text("No run has that in its name")).to_be_visible()
    page.get_by_role("searchbox").fill("zz ")
    page.get_by_role("button", name="Load more").click()
    expect(page.get_by_text("501 runs", exact=True)).to_be_visible()


def test_statistics_and_coefficients_are_drawn(page, client):
    name, mean = new_name(), {"kind": "power", "exponent": 1}
    config = {
        "statistics": [{"id": "first", "gain": mean}, {"id": "pair", "gain": mean}],
        "regressions": [{"id": "line", "dimension": 2, "method": "rls"}],
    }
    client.put_run(name, config)
    report = {
        "statistics": {"pair": {"iteration": 1, "observations": [[2, 10], [4, 20], [9, 60]]}},
        "regressions": {
            "line": {"x": [[1, t] for t in range(50)], "y": [3 - 2 * t for t in range(50)]}
        },
    }
    client.report(name, report)
    page.goto(f"/#/runs/{name}")
    expect(page.get_by_text("Plots appear with the first report.")).to_be_visible()
    page.get_by_label("Plot pair").check()
    means = {line["name"]: line["y"][-3:] for line in plotted(page, "Value")}
    assert means == {"pair[0]": pytest.approx([2, 3, 5]), "pair[1]": pytest.approx([10, 15, 30])}
    ends = [line["y"][-1] for line in plotted(page, "Coefficients")]
    assert ends == pytest.approx([3, -2], rel=0.01)
    expect(page.get_by_role("img", name="Plot of Gain")).to_have_count(1)  # `rls` has none.


def test_names_stay_text(page, client):
    name = f"<i>é 100% #?&{new_name()}"
    client.put_run(name, {"operators": [{"id": key, "value": 1} for key in HOSTILE]})
    reject(client, name, HOSTILE[2], 9)
    page.goto("/")
    page.get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.locator("tbody .name")).to_have_text(HOSTILE)
    expect(page.locator(".legend").first.locator("> span")).to_have_text(HOSTILE)
    page.mouse.move(*place_on_screen(page, "Gain", 4.1, 1 / 5.1))
    expect(page.locator(".bk-tooltip-content:visible")).to_have_text(f"{HOSTILE[2]} 0.2 at 4")
    expect(page.locator("main script, main img")).to_have_count(0)


def test_500_operators_can_be_sorted_and_searched_on_a_phone(browser, service, client):
    name, ids = "long-" * 20 + new_name(), [f"op{i}" for i in range(500)]
    client.put_run(name, {"operators": [{"id": key, "value": 1} for key in ids]})
    counts = {key: {"proposals": 500, "accepted": 499 - i} for i, key in enumerate(ids)}
    client.report(name, {"operators": counts})
    with watched_page(browser, service.url, viewport=PHONE) as page:
        page.goto("/")
        expect(page.get_by_role("link", name=name)).to_be_attached()
        assert_fits_the_screen(page)
        page.goto(f"/#/runs/{quote(name)}")
        expect(page.locator("tbody .name").first).to_have_text("op0")
        page.wait_for_function("""() => {
            document.querySelector(".scroller").scrollBy(0, 1e6);
            return document.querySelectorAll("tbody tr").length === 500;
        }""")
        page.locator("th button", has_text="#accept").click()
        expect(page.locator("tbody .name").first).to_have_text("op499")
        page.locator("input[type=search]").fill("OP321")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_label("Plot op321").check()
        wait_until(lambda: plotted(page, "Value")[-1]["name"] == "op321")
        assert_fits_the_screen(page)


def test_the_explorer_compares_gains_and_keeps_them_in_the_address(browser, service):
    with watched_page(browser, service.url, expected=["422"], viewport=PHONE) as page:
        page.goto("/#/explore")
        stuck, *tuned = plotted(page, "Simulated value")
        assert stuck["y"][0] == pytest.approx(1000) and stuck["y"][-1] > 10
        assert [line["y"][-1] for line in tuned] == pytest.approx([1, 1], rel=0.2)
        harmonic, _, auto = plotted(page, "Gain")
        assert 0 < auto["y"][-1] < auto["y"][0]
        assert harmonic["y"] == pytest.approx([1 / (k + 1) for k in harmonic["x"]])
        first = page.locator(".contenders > .card").first
        expect(first).to_contain_text(f"{sum(1 / k for k in range(2, 20_002)):.4g}")
        expect(first).to_contain_text("never")
        assert_fits_the_screen(page)

        first.get_by_label("exponent").fill("1.5")
        page.keyboard.press("Tab")
        expect(first).to_contain_text("exponent_out_of_range")
        first.get_by_label("Kind of gain").select_option("Constant")
        expect(first).to_contain_text("fails")
        expect(first).to_contain_text(f"{math.sqrt(0.1 / (2 - 0.1)):.2g}")
        page.wait_for_url(lambda url: "constant" in url)
        page.reload()
        expect(first.get_by_label("value")).to_have_value("0.1")

        first.get_by_label("Kind of gain").select_option("Any, as JSON")
        first.get_by_label("Gain as JSON").fill('{"kind": "power", "exponent": 0.9}')
        page.keyboard.press("Tab")
        page.wait_for_url(lambda url: "0.9" in url)
        page.reload()
        assert plotted(page, "Gain")[0]["y"][:2] == pytest.approx([1, 2**-0.9])


def test_files_are_checked(browser, service):
    with watched_page(browser, service.url, expected=["400"], viewport=PHONE) as page:
        page.goto("/#/check")
        upload(page, json=json.dumps(CONFIG, ensure_ascii=False).encode("utf-16"))
        assert cells(page, "pente é")[1:6] == ["2.5", "0.750", "0.300", "0.6", "type"]
        expect(page.locator(".findings li").filter(has_text="short_reach")).to_contain_text("rate")
        assert_fits_the_screen(page)

        upload(page, json=b'{"operators": [],}')
        expect(page.get_by_role("alert")).to_contain_text("trailing comma")

        dropped = page.evaluate_handle(
            """xml => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([xml], "a.xml"));
                return transfer;
            }""",
            XML,
        )
        page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
        assert cells(page, "slide")[3:5] == ["0.234", "1"]
        page.get_by_label("BEAST version").select_option("3")
        expect(page.locator(".verdict")).to_contain_text("under BEAST 3")
        assert cells(page, "slide")[3:5] == ["0.300", "0.6"]

        upload(page, state=STATE.encode())
        with page.expect_download() as download:
            page.get_by_role("button", name="Download snapshot").click()
        assert json.loads(download.value.path().read_text())["operators"]["slide"]["value"] == 0.125


def test_a_file_that_changed_after_it_was_chosen_is_named_as_the_cause(page, tmp_path):
    (file := tmp_path / "a.xml").write_text(XML)
    page.goto("/#/check")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator(".verdict")).to_contain_text("No errors")
    file.unlink()
    page.get_by_label("BEAST version").select_option("3")
    expect(page.get_by_role("alert")).to_contain_text("a.xml has changed")


def test_a_token_is_asked_for_and_an_empty_service_says_what_to_do(browser, guarded):
    with watched_page(browser, guarded.url, expected=["401", "404"]) as page:
        page.goto("/")
        for token, outcome in [("wrong", "does not know that token"), ("read", "gainkeeper demo")]:
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("main")).to_contain_text(outcome)
        page.get_by_role("link", name="check its file").click()
        upload(page, xml=XML.encode())
        assert cells(page, "slide")[1] == "1"
        page.goto("/#/runs/absent")
        expect(page.get_by_role("alert")).to_contain_text("no run named 'absent'")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()


def test_pages_may_run_only_the_services_own_scripts(page):
    policy = page.goto("/").headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
