"""The real service and the real console over HTTPS, in Chromium."""

import math
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from device.service.console import server
from tests.browser.support import claim_console
from tests.console.support import create_door, open_roster
from trainer.console_demo.population import populate_roster

TIMEOUT_MILLISECONDS = 60_000


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def service():
    """Closing it stops the service."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def stopped_door():
    with create_door("remote_unlock = true") as door:
        yield door


@pytest.fixture
def door(stopped_door, service, monkeypatch):
    monkeypatch.setattr(server, "MAX_LOAD", math.inf)  # a test clicks faster than a person
    with stopped_door.run_console(), service:
        service.enter_context(stopped_door.run_service())
        yield stopped_door


@pytest.fixture
def roster(door):
    with open_roster(door) as roster:
        yield roster


@pytest.fixture
def populated_roster(roster):
    populate_roster(roster)
    return roster


@pytest.fixture
def open_page(browser, door):
    """A function that opens a page with its own cookies. A script error or a CSP violation fails the test."""
    errors = []

    def open_page(**options):
        context = browser.new_context(
            base_url=f"https://127.0.0.1:{door.config.console.port}", ignore_https_errors=True, **options
        )
        stack.callback(context.close)
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and errors.append(message.text),
        )
        return page

    with ExitStack() as stack:
        yield open_page
    assert errors == []


@pytest.fixture
def page(door, open_page):
    """An owner's page."""
    page = open_page()
    page.goto("/claim")
    claim_console(page, door.issue_code())
    page.wait_for_url("**/camera*")
    return page
