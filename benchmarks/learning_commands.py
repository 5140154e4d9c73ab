"""Wall time, CPU time and peak memory of `simulate`, `predict`, `rules` and `llm`, each in a process of its own.

    python -m benchmarks.learning_commands DATA_FOLDER [COMMAND...]

Each text is one or more of BANKING77's, numbered so that all differ. The LLM is a script that answers at once.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

DEFAULT_ENCODER, NGRAMS = "Xenova/all-MiniLM-L6-v2", "ngrams"


class Case(NamedTuple):
    command: str
    texts: int
    sentences: int = 1
    labels: int = 77
    rules: int = 0
    encoder: str = NGRAMS
    file: str = "texts.csv"
    options: str = ""


CASES = (
    Case("simulate", 1000, encoder=DEFAULT_ENCODER, options="--budget 100"),
    Case("simulate", 50_000, options="--budget 100"),
    Case("simulate", 2000, sentences=150, options="--budget 100"),
    Case("simulate", 5000, labels=462, options="--budget 100"),
    Case("predict", 10, encoder=DEFAULT_ENCODER),
    Case("predict", 3000, encoder=DEFAULT_ENCODER),
    Case("predict", 100_000),
    Case("predict", 2000, sentences=150),
    Case("rules", 1000, rules=10),
    Case("rules", 200_000, rules=20),
    Case("rules", 200_000, rules=20, file="texts.json"),
    Case("rules", 50_000, labels=462, rules=1000),
    Case("rules", 2000, sentences=150, rules=1000),
    Case("llm", 10),
    Case("llm", 1000),
    Case("llm", 200_000, options="--dry-run"),
)
OPTIONS = {"simulate": "--test test.csv", "predict": "--project 1 --out out.csv"}
TRAINED_ON = 500


class InstantModel(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # a reply in one packet

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        label = min(request["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"])
        body = json.dumps({"choices": [{"message": {"content": json.dumps({"label": label, "sure": True})}}]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def made_up(
    case: Case, names: list[str], real: list[tuple[str, int]], size: int, seed: int
) -> Iterator[tuple[str, str]]:
    rng = random.Random(seed)
    for number in range(size):
        parts = rng.choices(real, k=case.sentences)
        label = f"{names[parts[0][1]]} {number % (case.labels // len(names))}"
        yield " ".join([*(text for text, _ in parts), f"{seed}-{number}"]), label


def write_texts(path: Path, rows: Iterator[tuple[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            json.dump([{"data": {"text": text, "label": label}} for text, label in rows], file)
        else:
            csv.writer(file).writerows([("text", "label"), *rows])


def train_project(folder: Path, rows: list[tuple[str, str]], encoder: str) -> None:
    from active_learning.encoders import find_encoder
    from backend.demo.project import labelling_config
    from backend.learning.learner import Learner
    from tests.backend.stored import StoredProject

    stored = StoredProject(folder, labelling_config(sorted({label for _, label in rows}), "Topic"))
    stored.put(*(stored.task([(1, label)], text=text) for text, label in rows))
    desk, source = stored.desk, find_encoder(encoder)
    learner = Learner(desk.mirror, desk.question, desk.settings, source.load(), source.key)
    learner.encode_some(600)
    learner.current_model()


def prepare(case: Case, folder: Path, data: Path, llm_url: str) -> None:
    """Runs in another process, and imports there, since a command's peak memory starts at its parent's."""
    from benchmarks.learning_sets import read_set

    names, real, _ = read_set(data, "banking77")
    write_texts(folder / case.file, made_up(case, names, real, case.texts, 0))
    known = list(made_up(case, names, real, TRAINED_ON, 1))
    write_texts(folder / "test.csv", iter(known))
    if case.command == "predict":
        train_project(folder / "data", known, case.encoder)
    rng = random.Random(2)
    settings = [f'encoder = "{case.encoder}"\nllm_url = "{llm_url}"\n[defaults]\nllm_model = "scripted"']
    for text, label in made_up(case._replace(sentences=1), names, real, case.rules, 2):
        words = sorted(text.split()[:-1], key=len)[-3:]
        settings.append(f'[[defaults.rules]]\nlabel = "{label}"\nkeywords = {json.dumps(rng.sample(words, 2))}')
    (folder / "labelproof.toml").write_text("\n".join(settings), encoding="utf-8")


def measure(case: Case, folder: Path) -> str:
    options = f"{OPTIONS.get(case.command, '--out out.csv')} {case.options}".split()
    command = [sys.executable, "-m", "backend", case.command, case.file, *options]
    environment = os.environ | {"LABELPROOF_DATA_DIR": str(folder / "data")}
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, command
    wall, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    return f"{wall:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB"


def main(data: Path, commands: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for case in (case for case in CASES if not commands or case.command in commands):
            with tempfile.TemporaryDirectory() as folder:
                with ProcessPoolExecutor(1, get_context("spawn")) as other:
                    other.submit(prepare, case, Path(folder), data, f"http://127.0.0.1:{server.server_port}").result()
                unusual = {
                    name: value for name, value in case._asdict().items() if value != Case._field_defaults.get(name)
                }
                print(unusual, measure(case, Path(folder)), flush=True)


if __name__ == "__main__":
    typer.run(main)
