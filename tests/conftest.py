"""Real parts that the tests share: one Label Studio, its accounts, and a browser."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from backend.cli import main
from backend.demo import label_studio as installer
from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.label_studio import LEAD, PASSWORD, free_port, label_studio

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.register_profile("fuzz", database=None, deadline=None, max_examples=1500)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--label-studio", metavar="VERSION", help="run the live tests on this version, not the pinned one")


@pytest.fixture(scope="session", autouse=True)
def label_studio_version(pytestconfig, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if version := pytestconfig.getoption("--label-studio"):
            requirements = tmp_path_factory.mktemp("label-studio-version") / "requirements.txt"
            requirements.write_text(f"label-studio=={version}\n")
            patch.setattr(installer, "_REQUIREMENTS", requirements)
        yield


def pytest_collection_modifyitems(items):
    for item in items:
        if {"ls_url", "own_server"} & set(getattr(item, "fixturenames", ())):
            item.add_marker("live")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    """No test may find the developer's own server, data folder or settings file."""
    monkeypatch.setenv("LABEL_STUDIO_URL", "http://label-studio.invalid")
    monkeypatch.setenv("LABELPROOF_DATA_DIR", str(tmp_path / "labelproof"))
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    monkeypatch.delenv("LABELPROOF_PASSWORD", raising=False)
    monkeypatch.chdir(tmp_path)


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def labelproof(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", ["labelproof", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference folder ../shared is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def ls_url(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("label-studio") / "data", free_port()) as url:
        yield url


@pytest.fixture(scope="session")
def lead(ls_url):
    """The lead's web session, for calls that the product never makes."""
    return log_in(ls_url, LEAD)


@pytest.fixture(scope="session")
def token(lead):
    return personal_access_token(lead)


@pytest.fixture(scope="session")
def client(ls_url, token):
    from ls_bridge.client import Client

    class Importing(Client):
        def import_tasks(self, project_id, tasks):
            """On SQLite an import that meets another write is run again, without its annotations and predictions."""
            parts = [part for part in ("annotations", "predictions") if any(task.get(part) for task in tasks)]
            last = max((task.id for task in self._after(project_id, 0)), default=0) if parts else 0
            super().import_tasks(project_id, tasks)
            new = self._after(project_id, last) if parts else []
            if new and not all(any(getattr(task, part) for task in new) for part in parts):
                for task in new:
                    self.delete_task(task.id)
                self.import_tasks(project_id, tasks)

        def _after(self, project_id, task_id):
            return self.tasks(project_id, after=task_id, limit=10_000)[0]

    return Importing(ls_url, token)


@pytest.fixture(scope="session")
def account(ls_url):
    """`account(3)` is the web session of simulated-3@example.com."""
    return cache(lambda number: sign_up(ls_url, f"simulated-{number}@example.com"))


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    installed = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if installed is None:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        # Label Studio's pages ask outside hosts for fonts and news.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=installed, args=[only_loopback, "--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1360, "height": 1000}) as context:
        yield context.new_page()


@pytest.fixture
def lead_page(page, ls_url):
    """A browser tab, logged in as the lead."""
    page.goto(f"{ls_url}/user/login/")
    page.fill("input[name=email]", LEAD)
    page.fill("input[name=password]", PASSWORD)
    page.click("button[type=submit]")
    page.wait_for_url(lambda url: "login" not in url)
    return page
