"""A real Chromium, whose pages may neither log an error nor call another host."""

from contextlib import contextmanager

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


def plot_of(page, title):
    """Bokeh's view of the first plot with this title, once it is painted."""
    return page.wait_for_function(
        """label => window.Bokeh?.index.roots.find(view =>
            view.frame && view.el.parentElement?.ariaLabel === label && view.has_finished())""",
        arg=f"Plot of {title}",
    )


def plotted(page, title, layer="lines"):
    """A plot's `lines`, `marks` or `levels`, each as a dictionary. A gap in a line is NaN."""
    columns = plot_of(page, title).evaluate(
        "(view, layer) => view.model.renderers.find(r => r.name === layer).data_source.data", layer
    )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
