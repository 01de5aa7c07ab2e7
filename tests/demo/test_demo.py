"""The demo has settings of its own, so each test here starts processes."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager, suppress

import psutil
import pytest
import urllib3
from playwright.sync_api import expect

from tests.support.browser import inspect
from tests.support.workers import ROOT, eventually

pytestmark = pytest.mark.any_database


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def options(tmp_path, port):
    """For ``subprocess``: a demo with its own port and data."""
    ours = ("DATABASE_URL", "DJANGO_SETTINGS_MODULE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"DEMO_DATA": str(tmp_path), "PORT": str(port)}
    return {"cwd": ROOT, "env": environment, "stdout": subprocess.PIPE, "text": True}


@contextmanager
def demo(options):
    """Yields the address that it prints. Ends with Ctrl-C, which must leave nothing running."""
    command = [sys.executable, "manage.py", "demo"]
    with subprocess.Popen(command, **options, start_new_session=True) as process:
        try:
            yield next(
                found[0] for line in process.stdout if (found := re.search(r"http\S+", line))
            )
            children = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(30) == 0
            assert children and not any(child.is_running() for child in children)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def as_fiona(method, url):
    headers = {"Authorization": f"Basic {b64encode(b'fiona:demo').decode()}"}
    response = urllib3.request(method, url, headers=headers, timeout=30)
    assert response.status == 200, response.data
    return json.loads(response.data)


def test_the_example_application_passes_its_own_tests(options):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--ds",
        "project.settings",
        "project/office/tests.py",
    ]
    result = subprocess.run([*command, "--no-migrations"], **options)
    assert result.returncode == 0, result.stdout


def test_a_port_in_use_is_refused_with_a_remedy(options, port):
    with socket.create_server(("127.0.0.1", port)):
        command = [sys.executable, "manage.py", "demo"]
        result = subprocess.run(command, **options, stderr=subprocess.STDOUT)
    assert result.returncode == 1
    assert "make demo PORT=" in result.stdout and "Traceback" not in result.stdout


@pytest.mark.slow
def test_a_claim_is_submitted_approved_and_paid_and_kept_over_a_restart(chromium, options):
    page = chromium.new_page()
    with demo(options) as url:
        page.goto(url)
        inspect(page, "demo-home")
        page.get_by_role("link", name="New claim").click()
        inspect(page, "demo-login")
        page.get_by_role("button", name="Ana Silva").click()
        page.get_by_label("Purpose").fill("Conference in Lisbon")
        page.get_by_label("Amount").fill("1200")
        inspect(page, "demo-form")
        page.get_by_role("button", name="Submit for approval").click()
        expect(page.locator(".steps .paused")).to_contain_text("A manager")
        claim = page.url

        page.get_by_label("You are").select_option("max")
        page.get_by_role("button", name="Switch").click()
        inspect(page, "demo-claim")
        page.get_by_role("link", name="Review and decide").click()
        assert "/admin/" in page.url
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".messagelist")).to_be_visible()

        api = f"{url}workflows/api/approvals/"
        [request] = eventually(lambda: as_fiona("GET", api)["results"])
        page.goto(claim)
        as_fiona("POST", f"{api}{request['id']}/approve/")
        expect(page.locator("h1 .badge")).to_have_text("Paid")
        inspect(page, "demo-paid")

        page.get_by_role("link", name="Mail").click()
        page.get_by_role("link", name="Completed: Conference in Lisbon").click()
        page.get_by_role("button", name="Continue as Ana").click()
        expect(page.get_by_label("You are")).to_have_value("ana")
        page.frame_locator("iframe").get_by_role("link", name="See the details").click()
        expect(page.locator("h1")).to_contain_text("Conference in Lisbon")
    with demo(options):
        page.goto(url)
        expect(page.get_by_role("row", name="Conference in Lisbon")).to_contain_text("Paid")
        expect(page.get_by_role("link", name="Laptop for field work")).to_have_count(1)
