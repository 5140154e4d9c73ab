"""How long annotators wait in Label Studio on PostgreSQL, with us and with a backend that does nothing.

python -m benchmarks.annotator_waits DATA_FOLDER TASKS [--early]

With --early it stops before the project is read and encoded whole.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psycopg

from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.annotators import SimulatedAnnotator, Turn
from backend.demo.label_studio import LEAD, free_port
from backend.demo.mails import Example
from backend.store.projects import load_project
from benchmarks.backend_stage import banking77
from ls_bridge.client import Client
from ls_bridge.config import parse_config
from ls_bridge.records import UNCERTAINTY_SAMPLING, Project
from ls_bridge.results import choice_item
from tests.backend.rig import Backend, add_in_settings, is_ranking, wait_for
from tests.backend.servers import Postgres, label_studio_on

ANNOTATORS = 50
SECONDS_FOR_A_TASK = 50
SECONDS_OF_WORK = 100
RANKED = 400
IDLE = "idle"


def do_nothing(port: int) -> None:
    from flask import Flask
    from waitress import serve

    app = Flask(__name__)
    app.route("/<route>", methods=["GET", "POST"])(lambda route: {"model_version": IDLE, "results": []})
    serve(app, host="127.0.0.1", port=port)


def work(team: Sequence[SimulatedAnnotator]) -> list[Turn]:
    """People come at random moments, at the pace of the whole team. Each opens a task and submits it a second later."""
    rng, started = random.Random(0), time.monotonic()
    moments = sorted(rng.uniform(0, SECONDS_OF_WORK) for _ in range(SECONDS_OF_WORK * ANNOTATORS // SECONDS_FOR_A_TASK))
    with ThreadPoolExecutor(len(team)) as threads:
        turns = []
        for number, moment in enumerate(moments):
            time.sleep(max(0, started + moment - time.monotonic()))
            turns.append(threads.submit(team[number % len(team)].take_turn))
    done = [turn for future in turns if (turn := future.result())]
    assert len(done) == len(turns), "someone was told that no task is left"
    return done


def report(title: str, turns: list[Turn], baseline: list[Turn]) -> None:
    ours, theirs = (
        np.percentile([(turn.seconds_to_load, turn.seconds_to_submit) for turn in some], [50, 90], axis=0)
        for some in (turns, baseline)
    )
    cells = [
        f"{name} {ours[0, place]:.3f} s ({ours[0, place] / theirs[0, place]:.2f}×), 90th {ours[1, place]:.3f} s"
        for place, name in enumerate(("next task", "Submit"))
    ]
    print(f"{title}: {'; '.join(cells)}; {sum(bool(turn.suggested) for turn in turns)} of {len(turns)} pre-labelled")


def fill(client: Client, config: str, real: list[Example], size: int) -> Project:
    project = client.create_project("BANKING77, enlarged", config)
    for start in range(0, size, 10_000):
        numbers = range(start, min(start + 10_000, size))
        texts = (
            {"text": f"{real[n % len(real)].text} (case {n})", "truth": real[n % len(real)].labels[0]} for n in numbers
        )
        client.import_tasks(project.id, [{"data": data} for data in texts])
    return project


def main(data: Path, size: int, *, is_early: bool) -> None:
    idle_port, (train, test, config) = free_port(), banking77(data)
    multiprocessing.get_context("spawn").Process(target=do_nothing, args=(idle_port,), daemon=True).start()
    [control] = parse_config(config).controls
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(fsync="on") as postgres,
        label_studio_on(postgres, Path(folder) / "label-studio") as url,
    ):
        lead = log_in(url, LEAD)
        client = Client(url, token := personal_access_token(lead))
        project = fill(client, config, train + test, size)
        team = [
            SimulatedAnnotator(sign_up(url, f"simulated-{n}@example.com"), project.id, control, truth, pause=1)
            for n in range(ANNOTATORS)
        ]
        idle = client.create_connection(project.id, f"http://127.0.0.1:{idle_port}", IDLE, None)
        result = [choice_item(control, control.labels[0], "idle")]
        rows = [
            {"task": task, "result": result, "score": random.random(), "model_version": IDLE}
            for task in random.Random(0).sample(range(1, size + 1), RANKED)
        ]
        lead.post(f"/api/projects/{project.id}/import/predictions", json=rows, timeout=600).raise_for_status()
        client.update_project(project.id, sampling=UNCERTAINTY_SAMPLING)
        with psycopg.connect(postgres.address("database_1"), autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
        baseline = work(team)
        report("A backend that does nothing", baseline, baseline)
        client.delete_connection(idle.id)
        client.delete_webhook(client.webhooks(project.id)[0].id)
        client.update_project(project.id, model_version="", sampling=project.sampling)

        with Backend(Path(folder) / "backend", url, token) as backend:
            started = time.monotonic()
            add_in_settings(client, project, backend)
            backend.wait_until(project, is_ranking, 600)
            print(f"Ranked {time.monotonic() - started:.0f} s after connecting")
            report("Just after connecting", work(team), baseline)
            if is_early:
                return
            wait_for(lambda: load_project(backend.engine, project.id).state.position.is_whole, 7200)
            print(f"Read whole within {time.monotonic() - started:.0f} s")
            worker = backend.processes()[1]
            wait_for(lambda: worker.cpu_percent(10) < 20, 7200)
            print(f"At rest within {time.monotonic() - started:.0f} s")
            report("Once all is encoded", work(team), baseline)
            print("Memory:", " + ".join(f"{one.memory_info().rss / 1e6:.0f}" for one in backend.processes()), "MB")


def truth(task: dict[str, dict[str, str]]) -> str:
    return task["data"]["truth"]


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), is_early="--early" in sys.argv)
