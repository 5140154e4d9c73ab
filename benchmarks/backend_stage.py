"""What the backend's benchmarks share: BANKING77, a real Label Studio and a real backend."""

import csv
import gzip
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.label_studio import LEAD, free_port, label_studio
from backend.demo.mails import Example
from backend.demo.project import labelling_config
from ls_bridge.client import Client
from tests.backend.rig import Backend


@dataclass(frozen=True)
class Stage:
    client: Client
    backend: Backend
    sessions: list[httpx.Client]
    """Of six simulated annotators."""


def banking77(data: Path) -> tuple[list[Example], list[Example], str]:
    """The training requests, the test requests, and a labelling config."""
    with gzip.open(data / "text-banking77" / "data.csv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    train, test = (
        [Example(row["text"], (row["label"],)) for row in rows if row["split"] == split] for split in ("train", "test")
    )
    return train, test, labelling_config(sorted({row["label"] for row in rows}), "What does the customer want?")


@contextmanager
def staged() -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as folder, label_studio(Path(folder) / "label-studio", free_port()) as url:
        token = personal_access_token(log_in(url, LEAD))
        sessions = [sign_up(url, f"simulated-{number}@example.com") for number in range(6)]
        with Backend(Path(folder) / "backend", url, token) as backend:
            yield Stage(Client(url, token), backend, sessions)
