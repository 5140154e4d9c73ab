"""Time each of the lead's commands, and each page and button of the dashboard, on a made-up project.

    python -m benchmarks.lead_speed FOLDER [--tasks 2000] [--answers 1000] [--only WORD...]

The annotators are simulated, and there is no Label Studio. The store is filled once in FOLDER, and each run works on a
copy. With 100,000 answers, filling takes four minutes, and so do the two rows with the backend "stopped", which fit
models. While a dashboard request is under way, /predict is called some twenty times a second.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product
from pathlib import Path

import httpx
from filelock import FileLock

COMMANDS = (
    "status",
    "cost",
    "drift",
    "gold",
    "errors",
    "guidelines",
    "guidelines --draft draft.md",
    "guidelines --old *",
    "pilot --report",
    "export --out labels.csv",
    "export --out labels.jsonl",
    "export --out labels.json",
    "export --out all.csv --model-labels",
)
AFTER_AN_ANSWER = ("gold", "errors")
BACKEND = {"running": "serve", "stopped": "another"}
"""A command knows a running backend by its lock."""
PAGES = ("", "projects/1", *(f"projects/1/export?format={kind}" for kind in ("csv", "jsonl", "json")))
BUTTONS = {
    "choose": {"hourly_rate": "20"},
    "recheck": {},
    "start-pilot": {"tasks": "200", "annotators": "3"},
    "stop-pilot": {},
    "publish": {"based_on": "1"},
    "reopen": {"labels": "Topic 3"},
}
PASSWORD = "for the benchmark"


# These run in other processes, so that this one stays small: a child's peak memory starts at its parent's.
def open_desk(folder: Path):
    from backend.cli.projects import open_project

    return open_project(1, folder)


def fill(folder: Path, tasks: int, answers: int) -> None:
    from msgspec import structs

    from active_learning.encoders import find_encoder
    from backend.cli.snapshots import bring_up_to_date
    from backend.data_folder import DataFolder
    from backend.settings import Settings
    from backend.store.database import open_store
    from backend.store.guidelines import record_version
    from backend.workflow.refresh import PARTS
    from tests.backend import large

    settings, engine = Settings(data_dir=str(folder)), open_store(DataFolder(folder).create())
    large.fill(engine, settings, large.MadeUpEncoder(), tasks, answers, find_encoder(settings.encoder).key)
    project = structs.replace(open_desk(folder).project, expert_instruction="Choose the topic.")
    record_version(engine, project, large.START.timestamp() + answers / 2)
    bring_up_to_date(open_desk(folder), *PARTS)
    report_job(folder)


def report_job(folder: Path) -> None:
    from backend.reporting import prepare_page

    prepare_page(open_desk(folder))


def answer_one_more(folder: Path) -> None:
    import numpy as np

    from backend.store.schema import tasks
    from tests.backend.large import answered

    desk = open_desk(folder)
    [task] = desk.mirror.find(~tasks.c.is_touched, limit=1)
    desk.mirror.put([answered(desk, task, desk.mirror.tally.answers + 1, np.random.default_rng(0))], None)


def start_serving(folder: Path) -> tuple[int, dict[str, object], str]:
    """The web process of `serve`. Gives its port, a request for /predict, and the text of an audit task."""
    from msgspec import structs
    from waitress.server import create_server

    from active_learning.encoders import find_encoder
    from backend.dashboard.routes import add_dashboard
    from backend.jobs import Jobs
    from backend.store.schema import tasks
    from backend.web.access import access_for
    from backend.web.app import create_app
    from backend.web.predictor import Predictor

    desk = open_desk(folder)
    settings, jobs = structs.replace(desk.service, dashboard_password=PASSWORD, api_key="none"), Jobs(desk.folder)
    predictor = Predictor(desk.engine, settings, find_encoder(settings.encoder))
    app = create_app(desk.engine, jobs, predictor, access_for(settings, desk.folder))
    server = create_server(app, host="127.0.0.1", port=0)
    own_address = f"http://127.0.0.1:{server.effective_port}"
    add_dashboard(app, desk.engine, jobs, structs.replace(settings, label_studio_url=own_address))
    threading.Thread(target=server.run, daemon=True).start()
    [task] = desk.mirror.find(tasks.c.lane == "audit", limit=1)
    asked = {"project": desk.project.uid, "label_config": desk.project.label_config}
    return server.effective_port, asked | {"tasks": [{"id": 0, "data": task.data}]}, task.data["text"]


def usage() -> tuple[float, float]:
    """Seconds of CPU, with those of finished children, and this process's peak in MB."""
    import resource

    return sum(os.times()[:4]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def another_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def show(name: str, wall: float, cpu: float, peak: float, beside: str = "") -> None:
    print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peak:.0f} | {beside} |", flush=True)


def time_command(folder: Path, words: str, note: str = "") -> None:
    command = [sys.executable, "-m", "backend", *words.split(), "--project", "1", "--data-dir", "."]
    started = time.monotonic()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, words
    show(f"`{words}`{note}", time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def time_report_job(folder: Path) -> None:
    with another_process() as process:
        process.submit(open_for_warmth, folder).result()
        started, (before, _) = time.monotonic(), process.submit(usage).result()
        process.submit(report_job, folder).result()
        after, peak = process.submit(usage).result()
        show("The report job", time.monotonic() - started, after - before, peak)


def open_for_warmth(folder: Path) -> None:
    import backend.worker  # noqa: F401

    open_desk(folder)


def time_dashboard(folder: Path, paths: list[str]) -> None:
    with another_process() as process, ThreadPoolExecutor(1) as lead:
        port, asked, audit_text = process.submit(start_serving, folder).result()
        web = httpx.Client(base_url=f"http://127.0.0.1:{port}", auth=("lead", PASSWORD), timeout=600, trust_env=False)

        def predict() -> float:
            return web.post("/predict", json=asked).raise_for_status().elapsed.total_seconds()

        def use(path: str) -> float:
            if path not in BUTTONS:
                return web.get(f"/dashboard/{path}").raise_for_status().elapsed.total_seconds()
            # Guidelines that quote an audit task are checked like any, and then refused without a server.
            form = BUTTONS[path] | {"token": token, "text": audit_text}
            reply = web.post(f"/dashboard/projects/1/{path}", data=form)
            assert reply.is_redirect or "quote 1 audit task" in reply.text, reply.text
            return reply.elapsed.total_seconds()

        token = re.findall(r'name="token" value="(\w+)"', web.get("/dashboard/projects/1").text)[0]
        print(f"| /predict alone | {statistics.median(predict() for _ in range(50)):.3f} | | | |")
        for path in paths:
            waits, request = [], lead.submit(use, path)
            while not (waits and request.done()):
                waits.append(predict())
                time.sleep(0.05)
            beside = f"{statistics.median(waits):.3f}, {max(waits):.3f}"
            name = f"The button {path}" if path in BUTTONS else f"/dashboard/{path}"
            print(f"| {name} | {request.result():.2f} | | {process.submit(usage).result()[1]:.0f} | {beside} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--answers", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows that have one of these words")
    options = parser.parse_args()
    filled, copy = options.folder.resolve() / f"{options.tasks}-{options.answers}", options.folder.resolve() / "copy"

    def wanted(name: str) -> bool:
        return any(word in name for word in options.only)

    if not filled.exists():
        with another_process() as process:
            process.submit(fill, filled, options.tasks, options.answers).result()
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(filled, copy)
    print("| | Seconds | Of CPU | Peak MB | /predict meanwhile: median, slowest |\n|---|---|---|---|---|")
    for words in filter(wanted, COMMANDS):
        time_command(copy, words)
    if wanted("report job"):
        time_report_job(copy)
    for (state, lock), words in product(BACKEND.items(), AFTER_AN_ANSWER):
        if wanted(f"{words} {state}"):
            with another_process() as process:
                process.submit(answer_one_more, copy).result()
            with FileLock(copy / "locks" / lock):
                time_command(copy, words, f" after another answer, backend {state}")
    if paths := [path for path in (*PAGES, *BUTTONS) if wanted(f"dashboard/{path}")]:
        time_dashboard(copy, paths)


if __name__ == "__main__":
    main()
