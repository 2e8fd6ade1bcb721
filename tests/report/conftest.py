import shutil

import pytest

import holdwater
from holdwater.reporting import figures
from tests.labelled import chain, labelled_rows, scored

HOSTILE = '</script><img src=x onerror="window.attacked=1"><!-- $\\frac$ {{ 7*7 }}'
FORKED = {
    "id": "=1+1",
    "question": f"Walrus {HOSTILE}",
    "gold": "7",
    "topic": "<b>$^$",
    "original": ["shared start", HOSTILE, "only here"],
    "samples": [["shared start", "x", "y", "z"], ["x", "y", "shared start", HOSTILE, "z"], ["x", "y", "z"], ""],
}
SLIP = {
    "id": "slip",
    "question": "3 boxes hold 4 pens each, and 2 are lost. How many are left?",
    "gold": "10",
    "original": chain(["There are 3 * 4 = 12 pens", "Then 12 + 2 = 14 are left"], 14),
    "samples": [chain(["There are 3 * 4 = 12 pens", f"{word} 12 - 2 = 10 are left"], 10) for word in ("So", "Now")],
}
MUTE = "Step 1: Count the boxes.\nStep 2: Then add them up and see."
WORDS = {"id": "narwhal", "kind": "tokens", "original": f"1. red\n2. blue\n\n{HOSTILE}", "samples": [["blue", "pink"]]}


@pytest.fixture(scope="package")
def run(tmp_path_factory):
    rows = [*labelled_rows(120), FORKED, WORDS, {"id": "alone", "original": ["a"]}, {"id": "q0", "original": ["b"]}]
    return scored(rows, tmp_path_factory.mktemp("runs") / "first", shard_size=50)


@pytest.fixture(scope="package")
def report(run):
    return holdwater.report(run.path, by="topic")


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr(figures, "_chart", lambda *_: b"")


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(params=[1280, 375], ids=["wide", "narrow"])
def width(request):
    return request.param


@pytest.fixture(scope="package")
def tabs(browser):
    return browser.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(tabs):
    """Opens a page. When the test ends, it must have logged nothing, fetched nothing and run nothing of a user's."""
    page, troubles = tabs.new_page(), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or troubles.append(request.url[:80]),
    )

    def open_page(path, width=1280):
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    assert page.evaluate("window.attacked") is None
    assert troubles == []
    page.close()
