"""The system's Chromium on a live server. Add the ``cluster`` fixture for a real worker.

Set ``SCREENSHOTS`` to a folder to keep a picture of each page that ``inspect`` is given.
"""

import os
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.db import connections
from django.test import Client
from playwright.sync_api import expect, sync_playwright

SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 800}}
PATIENCE = 30_000  # milliseconds


@pytest.fixture(scope="module")
def chromium(django_db_setup):
    """For one module only: while Playwright's event loop runs, async handlers cannot."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip(f"needs one of {', '.join(names)} on PATH")
    expect.set_options(timeout=PATIENCE)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path)
        connections.close_all()


@pytest.fixture
def browse(chromium, live_server, transactional_db):
    """``browse(path, user)`` opens a page in a browser of its own, logged in if there is a user.

    The test fails if a script raises, or if anything breaks the content security policy.
    """
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(path, user=None, **options):
        options = {"base_url": live_server.url, "viewport": SCREENS["desktop"], **options}
        context = chromium.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE)
        context.on("console", note)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        if user is not None:
            client, name = Client(), settings.SESSION_COOKIE_NAME
            client.force_login(user)
            cookie = {"name": name, "value": client.cookies[name].value, "url": live_server.url}
            context.add_cookies([cookie])
        page = context.new_page()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def serious_faults(page):
    """What axe finds, as ``{rule: [markup]}``."""
    options = {"resultTypes": ["violations"], "preload": False}  # preloading adds inline styles
    return {
        each["id"]: [node["html"] for node in each["nodes"]]
        for each in Axe().run(page, options=options).response["violations"]
        if each["impact"] in ("serious", "critical")
    }


def inspect(page, name):
    """In light and dark, on a desktop and a phone: the page fits, and axe finds nothing serious."""
    folder = os.environ.get("SCREENSHOTS")
    for scheme, screen in [(a, b) for a in ("dark", "light") for b in ("phone", "desktop")]:
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size(SCREENS[screen])
        page.wait_for_timeout(200)  # the admin's colours change by a transition
        if folder:
            path = Path(folder, f"{name}-{scheme}-{screen}.png")
            page.screenshot(path=path, full_page=True, caret="initial")
        width = page.evaluate("document.documentElement.scrollWidth")
        assert width <= SCREENS[screen]["width"], f"{name} is too wide for a {screen}"
        if (scheme, screen) in (("dark", "phone"), ("light", "desktop")):
            assert serious_faults(page) == {}, f"{name}, {scheme}, {screen}"
