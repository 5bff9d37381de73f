"""Chromium, or Firefox if KFORMER_FIREFOX names its program, for the tests of the two pages."""

import contextlib
import os
import shutil

import pytest

HOSTILE = [
    "<script>window.hacked = 1</script>",
    '"><img src=x onerror="window.hacked = 1">',
    "</dd></textarea></style><h1>big</h1> {{ 7 * 7 }} &amp; <!--",
    "\u202eright to left " + "x" * 300,
]
FIREFOX = os.environ.get("KFORMER_FIREFOX")
PHONE = {"width": 360, "height": 740}
_QUIET = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _launch(playwright):
    if FIREFOX:
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=shutil.which(FIREFOX)
        )
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not program:
        (pytest.fail if os.environ.get("KFORMER_NEEDS_CHROMIUM") else pytest.skip)(
            "Chromium is not on the PATH"
        )
    return playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextlib.contextmanager
def open_page(url, server=None):
    """Open a page at a phone's width.

    It must run no injected script, raise no error and load nothing from elsewhere.
    A `server` answers every request in place of a real one.
    """
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = _launch(playwright).new_page(viewport=PHONE)
        errors, asked = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        if server:
            page.route("**/*", lambda route: server(route))
        page.goto(url)
        yield page
        assert page.evaluate("window.hacked") is None and page.locator("img, h1").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not errors and all(other.startswith(url) for other in asked)
