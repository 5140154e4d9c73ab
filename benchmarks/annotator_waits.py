"""How long annotators wait in Label Studio on PostgreSQL, with us and with a backend that does nothing.

python -m benchmarks.annotator_waits DATA_FOLDER TASKS [--early]

It measures once the project is read and encoded whole or, with --early, while that goes on.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psycopg

from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.annotators import ServedTask, SimulatedAnnotator
from backend.demo.label_studio import LEAD, free_port
from backend.demo.mails import Example
from backend.store.projects import load_project
from backend.store.schema import NO_ITEM
from backend.store.tallies import load_tally
from benchmarks.backend_stage import banking77
from ls_bridge.client import Client
from ls_bridge.config import Control, parse_config
from ls_bridge.records import UNCERTAINTY_SAMPLING, Project
from ls_bridge.results import choice_item
from tests.backend.rig import Backend, add_in_settings, is_ranking, wait_for
from tests.backend.servers import Postgres, label_studio_on

ANNOTATORS = 50
ANSWERS = 100
SECONDS = 100
RANKED = 400
IDLE = "idle"


class Wait(NamedTuple):
    next_task: float
    submit: float
    is_pre_labelled: bool


class Person:
    """A simulated annotator who is timed."""

    def __init__(self, annotator: SimulatedAnnotator) -> None:
        self._annotator = annotator
        self._task: ServedTask | None = None

    def open(self) -> float:
        started = time.perf_counter()
        self._task = self._annotator.next_task()
        assert self._task, "someone was told that no task is left"
        return time.perf_counter() - started

    def submit(self) -> float:
        assert self._task
        started = time.perf_counter()
        self._annotator.submit(self._task, self._annotator.judge(self._task))
        return time.perf_counter() - started

    def go_on(self) -> Wait:
        """As the labelling screen does: submit, and at once open the next task."""
        submit = self.submit()
        return Wait(self.open(), submit, self._is_pre_labelled())

    def drop_in(self) -> Wait:
        """Open a task and submit it a second later. With no tasks held, Label Studio is at its quickest."""
        next_task = self.open()
        time.sleep(1)
        return Wait(next_task, self.submit(), self._is_pre_labelled())

    def _is_pre_labelled(self) -> bool:
        return bool(self._task and self._annotator.suggestion(self._task))


def work(team: Sequence[Person], turn: str) -> list[Wait]:
    """People take their turns in a ring, at random moments."""
    rng, started = random.Random(0), time.monotonic()
    with ThreadPoolExecutor(len(team)) as threads:
        turns = []
        for number, moment in enumerate(sorted(rng.uniform(0, SECONDS) for _ in range(ANSWERS))):
            time.sleep(max(0, started + moment - time.monotonic()))
            turns.append(threads.submit(getattr(team[number % len(team)], turn)))
    return [future.result() for future in turns]


def both_ways(team: Sequence[Person]) -> dict[str, list[Wait]]:
    dropping_in = work(team, "drop_in")
    for person in team:
        person.open()
    holding = work(team, "go_on")
    for person in team:
        person.submit()
    return {"Dropping in": dropping_in, "Each holding a task": holding}


def report(title: str, waits: list[Wait], baseline: list[Wait]) -> None:
    ours, theirs = (np.percentile(np.array(some, float), [50, 90], axis=0) for some in (waits, baseline))
    cells = [
        f"{name} {ours[0, place]:.3f} s ({ours[0, place] / theirs[0, place]:.2f}×), 90th {ours[1, place]:.3f} s"
        for place, name in enumerate(("next task", "Submit"))
    ]
    print(f"{title}: {'; '.join(cells)}; {sum(wait.is_pre_labelled for wait in waits)} of {len(waits)} pre-labelled")


def fill(client: Client, config: str, real: list[Example], size: int) -> Project:
    project = client.create_project("BANKING77, enlarged", config)
    for start in range(0, size, 10_000):
        numbers = range(start, min(start + 10_000, size))
        texts = (
            {"text": f"{real[n % len(real)].text} (case {n})", "truth": real[n % len(real)].labels[0]} for n in numbers
        )
        client.import_tasks(project.id, [{"data": data} for data in texts])
    return project


def do_nothing(port: int) -> None:
    from flask import Flask
    from waitress import serve

    app = Flask(__name__)
    app.route("/<route>", methods=["GET", "POST"])(lambda route: {"model_version": IDLE, "results": []})
    serve(app, host="127.0.0.1", port=port)


def import_ranking(lead: httpx.Client, project: Project, control: Control, size: int) -> None:
    result = [choice_item(control, control.labels[0], "idle")]
    rows = [
        {"task": task, "result": result, "score": random.random(), "model_version": IDLE}
        for task in random.Random(0).sample(range(1, size + 1), RANKED)
    ]
    lead.post(f"/api/projects/{project.id}/import/predictions", json=rows, timeout=600).raise_for_status()


@contextmanager
def idle_backend(client: Client, project: Project) -> Iterator[None]:
    port = free_port()
    server = multiprocessing.get_context("spawn").Process(target=do_nothing, args=(port,), daemon=True)
    server.start()
    with httpx.Client(transport=httpx.HTTPTransport(retries=10), trust_env=False) as patient:
        patient.get(url := f"http://127.0.0.1:{port}")
    connection = client.create_connection(project.id, url, IDLE, None)
    client.update_project(project.id, model_version=IDLE, sampling=UNCERTAINTY_SAMPLING)
    yield
    client.delete_connection(connection.id)
    client.delete_webhook(client.webhooks(project.id)[0].id)
    client.update_project(project.id, model_version="", sampling=project.sampling)
    server.terminate()


def catch_up(backend: Backend, project: Project, started: float) -> None:
    wait_for(lambda: load_project(backend.engine, project.id).state.position.is_whole, 7200)
    print(f"Read whole within {time.monotonic() - started:.0f} s")
    wait_for(lambda: not load_tally(backend.engine, project.id).by_item_key[NO_ITEM], 7200)
    print(f"Encoded within {time.monotonic() - started:.0f} s")


def main(data: Path, size: int, *, is_early: bool) -> None:
    train, test, config = banking77(data)
    [control] = parse_config(config).controls
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync="on") as postgres,
        label_studio_on(postgres, Path(folder) / "label-studio") as url,
        psycopg.connect(postgres.address("database_1"), autocommit=True) as database,
    ):
        lead = log_in(url, LEAD)
        client = Client(url, token := personal_access_token(lead))
        project = fill(client, config, train + test, size)
        sessions = (sign_up(url, f"simulated-{number}@example.com") for number in range(ANNOTATORS))
        team = [Person(SimulatedAnnotator(session, project.id, control, truth, pause=1)) for session in sessions]
        import_ranking(lead, project, control, size)
        # Label Studio gets slower with answers and predictions, so the comparison goes first, and nobody is new.
        with idle_backend(client, project):
            for person in team:
                person.open()
                person.submit()
            database.execute("VACUUM ANALYZE")
            theirs = both_ways(team)

        with Backend(Path(folder) / "backend", url, token) as backend:
            started = time.monotonic()
            add_in_settings(client, project, backend)
            backend.wait_until(project, is_ranking, 600)
            print(f"Ranked {time.monotonic() - started:.0f} s after connecting")
            if not is_early:
                catch_up(backend, project, started)
            database.execute("VACUUM ANALYZE")
            ours = both_ways(team)
            print("Memory:", " + ".join(f"{one.memory_info().rss / 1e6:.0f}" for one in backend.processes()), "MB")
    for way in ours:
        report(f"{way}, a backend that does nothing", theirs[way], theirs[way])
        report(f"{way}, labelproof", ours[way], theirs[way])


def truth(task: dict[str, dict[str, str]]) -> str:
    return task["data"]["truth"]


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), is_early="--early" in sys.argv)
