"""The backend's speed and memory at 20,000 tasks and 2,000 labels, on a real Label Studio.

python -m benchmarks.backend_speed DATA_FOLDER
"""

import http.client
import json
import multiprocessing
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from backend.demo.label_studio import free_port
from backend.demo.mails import Example
from backend.demo.project import simulated_team
from backend.queue import scores
from backend.store.models import model_facts
from backend.store.schema import ledger, vectors
from benchmarks.backend_stage import Stage, banking77, staged
from ls_bridge.config import parse_config
from ls_bridge.records import Project
from ls_bridge.results import choice_item
from tests.backend.rig import add_in_settings, is_ranking, read_tasks

TASKS, LABELS = 20_000, 2_000
SECONDS_OF_REQUESTS = 30
RERANKS = 5


def do_nothing(port: int) -> None:
    from flask import Flask
    from waitress import serve

    app = Flask(__name__)
    app.post("/")(dict)
    serve(app, host="127.0.0.1", port=port)


def milliseconds(port: int, path: str, body: object = None, authorization: str = "") -> float:
    """One request on a new connection, as Label Studio makes them."""
    content = None if body is None else json.dumps(body).encode()
    started = time.perf_counter()
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST" if content else "GET", path, content, {"Authorization": authorization})
    reply = connection.getresponse()
    reply.read()
    elapsed = time.perf_counter() - started
    connection.close()
    if reply.status != 200:
        raise RuntimeError(f"{path} answered {reply.status}")
    return 1000 * elapsed


def time_routes(stage: Stage, project: Project, pool: list[Example], idle_port: int, action: str, title: str) -> None:
    port, rng = stage.backend.port, random.Random(0)
    token = (stage.client.webhooks(project.id)[0].headers or {})["Authorization"]

    def predict(text: str) -> float:
        tasks = [{"id": 10**7, "data": {"text": text}}]
        return milliseconds(
            port, "/predict", {"tasks": tasks, "project": project.uid, "label_config": project.label_config}
        )

    routes: dict[str, Callable[[], float]] = {
        "do-nothing route": lambda: milliseconds(idle_port, "/", {}),
        "/health": lambda: milliseconds(port, "/health"),
        "/setup": lambda: milliseconds(port, "/setup", {"project": project.uid, "schema": project.label_config}),
        "/webhook": lambda: milliseconds(port, "/webhook", {"action": action}, token),
        "/predict, a task of the project": lambda: predict(rng.choice(pool).text),
        "/predict, a text never seen": lambda: predict(f"{rng.choice(pool).text} {rng.randrange(10**4)}"),
    }
    worker = stage.backend.processes()[1]
    worker.cpu_percent()
    first_model = model_number(stage, project)
    times = defaultdict(list)
    end = time.monotonic() + SECONDS_OF_REQUESTS
    while time.monotonic() < end:
        for name in rng.sample(list(routes), len(routes)):
            times[name].append(routes[name]())
            time.sleep(0.01)
    retrains = model_number(stage, project) - first_model
    print(f"\n{title}: worker at {worker.cpu_percent():.0f}% of a core, {retrains} retrains")
    floor = np.percentile(times["do-nothing route"], 95)
    for name in routes:
        median, slow = np.percentile(times[name], [50, 95])
        print(
            f"  {name:32} median {median:5.1f} ms   p95 {slow:5.1f} ms   {slow / floor:4.1f}×   n = {len(times[name])}"
        )


def model_number(stage: Stage, project: Project) -> int:
    facts = model_facts(stage.backend.engine, project.id)
    return facts.number if facts else 0


def time_reranks(stage: Stage, project: Project, pool: list[Example]) -> None:
    """Label until a retrain begins, and see when Label Studio stamped the rows of the new head."""
    [annotator] = simulated_team(stage.sessions[:1], project, pool, slip_rate=0)
    labelled_at: dict[int, float] = {}
    for _ in range(RERANKS):
        number, learnable = model_number(stage, project), 0
        while learnable < 10:
            turn = annotator.take_turn()
            assert turn is not None
            learnable += turn.suggested is not None
        labelled_at[number + 1] = time.time()
        time.sleep(15)
    stamped = {
        row.items[0]["id"]: row.created_at.timestamp()
        for task in read_tasks(stage.client, project)
        for row in task.predictions
        if row.items
    }
    print("\nFrom the label that triggers a retrain to the new head in Label Studio")
    with stage.backend.engine.connect() as connection:
        for number, start in labelled_at.items():
            head = select(ledger.c.key).where(
                ledger.c.model == number, ledger.c.score.between(scores.AHEAD_END, scores.HEAD)
            )
            delays = [stamped[key] - start for key in connection.scalars(head)]
            print(f"  first row {min(delays):.1f} s, all {len(delays)} rows {max(delays):.1f} s")


def fill(stage: Stage, data: Path) -> tuple[Project, list[Example]]:
    """BANKING77 has 13,083 requests, so the rest are repeats with a greeting."""
    train, test, config = banking77(data)
    real = train + test
    random.Random(0).shuffle(real)
    pool = (real + [Example(f"Hello there. {example.text}", example.labels) for example in real])[:TASKS]
    [control] = parse_config(config).controls
    tasks: list[dict[str, object]] = [{"data": {"text": example.text}} for example in pool]
    for index in random.Random(1).sample(range(TASKS), LABELS):
        tasks[index]["annotations"] = [{"result": [choice_item(control, pool[index].labels[0], "earlier")]}]
    project = stage.client.create_project("BANKING77, enlarged", config)
    for start in range(0, TASKS, 5000):
        stage.client.import_tasks(project.id, tasks[start : start + 5000])
    return project, pool


def main(data: Path) -> None:
    idle_port = free_port()
    multiprocessing.get_context("spawn").Process(target=do_nothing, args=(idle_port,), daemon=True).start()
    with staged() as stage:
        project, pool = fill(stage, data)
        processes, peak, done = stage.backend.processes(), [(0, [0, 0])], threading.Event()

        def watch_memory() -> None:
            while not done.wait(0.1):
                sizes = [process.memory_info().rss for process in processes]
                peak[0] = max(peak[0], (sum(sizes), sizes))

        threading.Thread(target=watch_memory, daemon=True).start()
        started = time.monotonic()
        add_in_settings(stage.client, project, stage.backend)
        [first] = simulated_team(stage.sessions[1:2], project, pool, slip_rate=0)
        while (turn := first.take_turn()) and turn.suggested is None:
            pass
        print(f"After connecting: a pre-labelled task in {time.monotonic() - started:.1f} s")
        stage.backend.wait_until(project, is_ranking)
        print(f"  ranked order in {time.monotonic() - started:.1f} s")
        time_routes(stage, project, pool, idle_port, "ANNOTATION_CREATED", "While the project is read and encoded")

        def is_encoded(_: object) -> bool:
            with stage.backend.engine.connect() as connection:
                return connection.scalars(select(func.count()).select_from(vectors)).one() >= distinct

        distinct = len({" ".join(example.text.casefold().split()) for example in pool})
        stage.backend.wait_until(project, is_encoded, 900)
        print(f"\nEvery task encoded {time.monotonic() - started:.0f} s after connecting")
        time_routes(stage, project, pool, idle_port, "START_TRAINING", "While retraining without pause")
        time.sleep(10)
        time_reranks(stage, project, pool)
        done.set()
        total, (web, worker) = peak[0]
        print(f"\nPeak memory: {total / 1e6:.0f} MB (web {web / 1e6:.0f}, worker {worker / 1e6:.0f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
