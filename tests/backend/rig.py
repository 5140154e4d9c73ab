"""A real `labelproof serve` process, and projects for it to work on. The benchmarks use these too."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import zip_longest

import httpx
import psutil

from backend.data_folder import DataFolder
from backend.demo.label_studio import free_port
from backend.demo.mails import TEAMS, generate_mails
from backend.demo.project import fill_project, labelling_config
from backend.jobs import Job, Jobs
from backend.settings import Settings
from backend.status import read_status
from backend.store.database import open_store
from backend.store.projects import load_project
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError
from ls_bridge.results import choice_item
from ls_bridge.sync import Position, TasksInMemory, sync

MAIL_CONFIG = labelling_config(TEAMS, "Which team should get this mail?")


def wait_for(probe, seconds=180):
    """The first true value of `probe`. The limit only ends a test that would hang; it is no speed target."""
    deadline = time.monotonic() + seconds
    while True:
        started = time.monotonic()
        if value := probe():
            return value
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(min(2, 0.3 + time.monotonic() - started))  # a heavy probe must not starve what it waits for


class Backend:
    def __init__(self, folder, ls_url, token, *, settings="", command="serve", **environment):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "labelproof.toml").write_text(settings)
        self.folder = folder
        self.command = command.split()
        self.data = folder / "data"
        self.log = folder / "backend.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("LABELPROOF_")},
            "LABEL_STUDIO_URL": ls_url,
            "LABEL_STUDIO_API_KEY": token,
            "LABELPROOF_DATA_DIR": str(self.data),
            **environment,
        }
        addresses = (environment.get(f"LABELPROOF_{name}_URL", "") for name in ("DATABASE", "REDIS"))
        self.data_folder = DataFolder(self.data, *addresses)
        self.process = None
        self._engine = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        print(self.log.read_text())

    def start(self):
        command = [sys.executable, "-m", "backend", *self.command]
        command += ["--port", str(self.port)] if "serve" in self.command else []
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or self._is_up(), 300)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(120)

    def crash(self):
        for process in self.processes():
            process.suspend()
        for process in self.processes()[::-1]:
            process.kill()
        self.process.wait()

    def processes(self):
        web = psutil.Process(self.process.pid)
        return [web, *web.children()]

    def run(self, *arguments, **environment):
        """Run a labelproof command with this backend's settings."""
        command = [sys.executable, "-m", "backend", *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=self.environment | environment, capture_output=True, text=True
        )

    def status_json(self, project):
        done = self.run("status", "--project", project.id, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    @property
    def engine(self):
        self._engine = self._engine or open_store(self.data_folder)
        return self._engine

    def wait_until(self, project, condition, seconds=180):
        """Wait for a project's status to meet a condition, and give that status."""
        seen = [None]

        def probe():
            with suppress(InputError):
                seen[0] = read_status(self.engine, project.id, Settings().defaults, time.time())
                return condition(seen[0])

        try:
            wait_for(probe, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}: {seen[0]}\n{self.log.read_text()}") from None
        return seen[0]

    def wait_for_a_round(self, project):
        """Wait until the worker has done a whole round that began after now."""
        for _ in range(2):
            now = time.time()
            Jobs(self.data_folder).request(Job.ROUND, project.id)
            wait_for(lambda now=now: (load_project(self.engine, project.id).state.synced_at or 0) > now)

    def _is_up(self):
        if "worker" in self.command:
            return "labelproof works on" in self.log.read_text()
        with suppress(httpx.TransportError):
            return (self.data / "address").exists() and httpx.get(f"{self.url}/health", trust_env=False).is_success


def mail_project(client, size, title="Support mail (generated)"):
    mails = generate_mails(size)
    return fill_project(client, title, MAIL_CONFIG, mails), mails


def labelled_project(client, *, labelled, size):
    """Mails that each belong to one team. The first are imported with their answers."""
    mails = [mail for mail in generate_mails(2 * size) if len(mail.labels) == 1][:size]
    project = client.create_project("Partly labelled mail (generated)", MAIL_CONFIG)
    control = parse_config(MAIL_CONFIG).controls[0]
    answers = [[{"result": [choice_item(control, mail.labels[0], "imported")]}] for mail in mails[:labelled]]
    client.import_tasks(
        project.id,
        [
            {"data": {"text": mail.text}, "annotations": given}
            for mail, given in zip_longest(mails, answers, fillvalue=[])
        ],
    )
    return project, mails


def add_in_settings(client, project, backend, title="My model"):
    """Send what the Connect Model form sends."""
    return client.create_connection(project.id, backend.url, title, None)


def read_tasks(client, project):
    copy = TasksInMemory()
    sync(client, project.id, copy, Position())
    return sorted(copy.tasks.values(), key=lambda task: task.id)


def is_ranking(status):
    return status.queue.ranking
