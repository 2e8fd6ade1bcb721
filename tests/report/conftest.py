import shutil

import pytest

HOSTILE = '</script><img src=x onerror="window.attacked=1"><!-- $\\frac$ {{ 7*7 }}'


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a page. When the test ends, it must have logged nothing, fetched nothing and run nothing of a user's."""
    page, troubles = browser.new_page(), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url[:80]))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    assert page.evaluate("window.attacked") is None
    assert troubles == []
    page.close()
