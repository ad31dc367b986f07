"""A real Chromium, whose pages may neither log an error nor call another host."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import program

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextmanager
def watched_page(browser, url, *, expected=(), **options):
    """The browser logs each failed request as an error; `expected` are words that excuse one."""
    errors, requests = [], []
    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        page.on("pageerror", lambda failure: errors.append(str(failure)))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert [error for error in errors if not any(word in error for word in expected)] == []
    assert [sent for sent in requests if not sent.startswith((f"{url}/", "blob:", "data:"))] == []


def plot_box(page, title):
    return page.get_by_role("application", name=f"Plot of {title}", exact=True).first


def plot_of(page, title):
    """Bokeh's view of the first plot with this title, once it is in view and painted."""
    return page.wait_for_function(
        """box => {
            box.scrollIntoView({block: "nearest"});
            return box.ariaBusy === "false" && Bokeh.index.roots.find(({el}) => box.contains(el));
        }""",
        arg=plot_box(page, title).element_handle(),
    )


def plotted(page, title, layer="lines"):
    """A plot's `lines`, `marks`, `levels`, `bands` or `bars`, each as a dictionary."""
    columns = plot_of(page, title).evaluate(
        "(view, layer) => view.model.renderers.find(r => r.name === layer).data_source.data", layer
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def place_on_screen(page, title, x, y):
    return plot_of(page, title).evaluate(
        """({el, frame}, [x, y]) => {
            const {left, top} = el.getBoundingClientRect();
            return [left + frame.x_scale.compute(x), top + frame.y_scale.compute(y)];
        }""",
        [x, y],
    )


def cells(page, name, table=None):
    """The row that begins with `name`, by the columns' headings."""
    scope = page.get_by_role("group", name=table, exact=True) if table else page
    first = page.locator("td:first-child").get_by_text(name, exact=True)
    pairs = (
        scope.get_by_role("row")
        .filter(has=first)
        .evaluate(
            """row => [...row.cells].map((cell, i) =>
            [row.closest("table").rows[0].cells[i].textContent, cell.textContent])"""
        )
    )
    return dict(pairs)


def assert_fits_the_screen(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def assert_accessible(page, themes=("light", "dark")):
    """axe-core finds no violation, however small."""
    for theme in themes:
        page.emulate_media(color_scheme=theme)
        violations = Axe().run(page).response["violations"]
        assert not violations, [(found["id"], found["nodes"][0]) for found in violations]
