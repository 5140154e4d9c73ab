"""The append-only record of every suggestion."""

import secrets
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct, field, structs
from sqlalchemy import Connection, Engine, insert, select

from backend.store.schema import ledger
from ls_bridge.records import ResultItem


def new_key() -> str:
    """A key looks like the editor's own result ids, and rides in the result as one."""
    return secrets.token_urlsafe(9)


class Suggestion(Struct, frozen=True, kw_only=True):
    key: str
    project_uid: str
    task: int
    content: int
    lane: str
    withheld: bool
    result: list[ResultItem]
    confidence: float
    """The chance that the whole result is right."""
    probabilities: dict[str, float]
    honest: tuple[list[ResultItem], float] | None = None
    """Of a canary: the result that the model believed in, and its confidence."""
    model: int
    score: float
    time: float = field(default_factory=time.time)

    @property
    def shown(self) -> list[ResultItem]:
        """The result that goes to Label Studio."""
        return [] if self.withheld else self.result


def record(engine: Engine, suggestions: Sequence[Suggestion]) -> None:
    """Call this before the suggestions leave the process, so that nobody sees one that we have no record of."""
    if suggestions:
        with engine.begin() as connection:
            connection.execute(insert(ledger), [structs.asdict(suggestion) for suggestion in suggestions])


def find(engine: Engine, key: str) -> Suggestion:
    with engine.connect() as connection:
        return Suggestion(**connection.execute(select(ledger).where(ledger.c.key == key)).mappings().one())


class Entry(NamedTuple):
    """What is needed of a suggestion to judge an answer by it."""

    lane: str
    withheld: bool
    result: list[ResultItem]
    confidence: float
    model: int
    honest: tuple[list[ResultItem], float] | None


def entries(connection: Connection, project_uid: str, tasks: Collection[int]) -> dict[int, dict[str, Entry]]:
    """Every suggestion that these tasks were given, by task and key, oldest first."""
    query = select(ledger.c.task, ledger.c.key, *(ledger.c[name] for name in Entry._fields)).where(
        ledger.c.project_uid == project_uid, ledger.c.task.in_(tasks)
    )
    found: dict[int, dict[str, Entry]] = {}
    for task, key, *entry in connection.execute(query.order_by(ledger.c.time)):
        found.setdefault(task, {})[key] = Entry(*entry)
    return found
