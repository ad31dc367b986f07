import json
import math
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    assert_accessible,
    assert_fits_the_screen,
    plotted,
    watched_page,
)


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.url, expected=["422"], **PHONE) as opened:
        opened.goto("/#/explore")
        yield opened


def card(page, place):
    return page.locator(".gains > .card").nth(place)


def enter(field, text):
    field.fill(text)
    field.press("Tab")


def expect_total(shown, gains):
    total = gains and f"{sum(gains):.4g}"
    expect(shown.locator("dt:text('Total gain') + dd")).to_have_text(total or "–")


def powers(exponent, steps=20_000):
    return [(k + 1) ** -exponent for k in range(1, steps + 1)]


def test_gains_are_compared_with_reasons_that_need_no_pointer(page):
    stuck, *tuned = plotted(page, "Simulated value")
    assert stuck["y"][0] == pytest.approx(1000) and stuck["y"][-1] > 10
    assert [line["y"][-1] for line in tuned] == pytest.approx([1, 1], rel=0.2)
    harmonic, _, auto = plotted(page, "Gain")
    assert 0 < auto["y"][-1] < auto["y"][0]
    assert harmonic["y"] == pytest.approx([1 / (k + 1) for k in harmonic["x"]])
    expect_total(card(page, 0), powers(1))
    expect(card(page, 0)).to_contain_text("never")
    expect(card(page, 1).get_by_text("sum diverges")).to_be_visible()
    page.get_by_text("What the rows mean").tap()
    expect(page.get_by_text("The sum of the gains.")).to_be_visible()
    assert_fits_the_screen(page)


def test_an_empty_field_clears_its_card_and_the_others_go_on(page):
    expect_total(card(page, 0), powers(1))
    enter(exponent := card(page, 0).get_by_label("Exponent"), "")
    enter(page.get_by_label("Proposals"), "500")
    expect_total(card(page, 1), powers(0.6, 500))
    expect_total(card(page, 0), None)
    expect(exponent).to_have_accessible_description("Enter a number.")
    expect(page.locator(".legend > span")).to_have_text(["exponent 0.6", "auto"])
    assert [line["x"][-1] for line in plotted(page, "Simulated value")] == [501, 501]
    assert_accessible(page)


def test_a_comma_is_a_decimal_point_or_gets_a_message(page):
    enter(card(page, 0).get_by_label("Exponent"), "0,5")
    expect_total(card(page, 0), powers(0.5))
    enter(proposals := page.get_by_label("Proposals"), "20,000")
    expect(proposals).to_have_accessible_description(
        "Leave out the comma, or write a point for decimals."
    )
    expect_total(card(page, 0), None)


def test_refusals_are_at_their_fields_in_the_pages_words_and_outlive_a_reload(page):
    (kind := card(page, 0).get_by_label("Kind of gain")).select_option("Dual averaging")
    enter(gamma := card(page, 0).get_by_label("Gamma"), "-1")
    for _ in range(2):
        expect(gamma).to_have_accessible_description(
            "Input should be greater than or equal to 1e-12 (got -1)."
        )
        page.reload()
    kind.select_option("Constant")
    expect(card(page, 0)).to_contain_text(f"{math.sqrt(0.1 / (2 - 0.1)):.2g}")
    kind.select_option("Dual averaging")
    expect(gamma).to_have_value("-1")

    enter(page.get_by_label("Proposals"), "1e7")
    expect(page.locator("[name=proposals] + .refusal")).to_contain_text("“Repeats”")


def test_phases_have_a_form(page):
    first = card(page, 0)
    first.get_by_label("Kind of gain").select_option("Phases, as in SAEM")
    first.get_by_role("button", name="Add a phase").click()
    enter(first.get_by_label("Steps").nth(1), "50")
    enter(value := first.get_by_label("Value").nth(1), "2")
    expect(value).to_have_attribute("aria-invalid", "true")
    enter(value, "0.5")
    page.reload()
    smoothing = [k**-0.7 for k in range(1, 20_000 - 250 + 1)]
    expect_total(first, [200, 25, *smoothing])
    first.get_by_role("button", name="Remove phase").first.click()
    expect_total(first, [25, *(k**-0.7 for k in range(1, 20_000 - 50 + 1))])


def test_a_link_keeps_any_gain_and_one_that_is_cut_short_says_so(page):
    link = "/#/explore?compare=" + quote(
        json.dumps({"gains": [{"kind": "power", "exponent": 0.9}]})
    )
    page.goto(link)
    expect_total(card(page, 0), [k**-0.9 for k in range(1, 20_001)])
    enter(text := page.get_by_label("Gain as JSON"), '{"kind": ')
    expect(page.locator("textarea + .refusal")).to_contain_text("not valid JSON")
    page.reload()
    expect(text).to_have_value('{"kind": ')

    page.goto(link[:-9])
    expect(page.get_by_text("This link is cut short")).to_be_visible()
    expect_total(card(page, 0), powers(1))
