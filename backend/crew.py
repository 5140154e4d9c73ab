"""How the workers on one PostgreSQL database share the projects.

A project stays with one worker, which keeps its caches. The worker's claim is a lock, so its death frees the project.
"""

import math
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import closing, contextmanager

from sqlalchemy import Engine

from backend.store.advisory import Session
from ls_bridge.errors import InputError

_WORKER = "worker"
_PROCESS = "process"


class Crew:
    """One worker's part in it."""

    def __init__(self, engine: Engine, on_loss: Callable[[int], None]) -> None:
        """`on_loss` is told of each project that another worker may have from now on."""
        self._engine = engine
        self._on_loss = on_loss
        self._session: Session | None = None
        self._mutex = threading.RLock()
        self._claimed: set[int] = set()
        self.mine: frozenset[int] = frozenset()
        """The claimed projects, less those that are given up as soon as their jobs end."""

    def holds(self, project_id: int) -> bool:
        with self._in_session() as session:
            session.confirm()
            return project_id in self.mine

    def share_out(self, active: Set[int], asked_for: Set[int], busy: Callable[[], Set[int]]) -> set[int]:
        """Take or give up projects until we have an even share, and tell which are new.

        A project that is only `asked_for` is not in the store yet. `busy` tells which have a job waiting or running.
        """
        with self._in_session() as session:
            [workers] = session.holders(_WORKER)
            kept = sorted(self.mine & active)[: math.ceil(len(active) / workers)]
            self.mine = frozenset(kept) | ((self.mine - active) & (asked_for | busy()))
            for project_id in self._claimed - self.mine - busy():
                self._on_loss(project_id)
                self._claimed.remove(project_id)
                session.release(f"claim-{project_id}")
            wanted, new = active | asked_for | self.mine, set()
            for project_id in sorted(wanted - self._claimed):
                if len(self.mine) < math.ceil(len(wanted) / workers) and session.take(f"claim-{project_id}"):
                    self._claimed.add(project_id)
                    self.mine |= {project_id}
                    new.add(project_id)
            return new

    def leave(self) -> bool:
        """Give everything up, and tell whether no worker is left. Of several who leave at once, one is told so."""
        self._drop_session()
        return not count_workers(self._engine)

    @contextmanager
    def _in_session(self) -> Iterator[Session]:
        with self._mutex:
            try:
                if self._session is None:
                    self._session = Session(self._engine)
                    self._session.take(_WORKER, shared=True)
                yield self._session
            except BaseException:
                self._drop_session()
                raise

    def _drop_session(self) -> None:
        with self._mutex:
            self.mine = frozenset()
            while self._claimed:
                self._on_loss(self._claimed.pop())
            if session := self._session:
                self._session = None
                session.close()


def count_workers(engine: Engine) -> int:
    with closing(Session(engine)) as session:
        return session.holders(_WORKER)[0]


@contextmanager
def admitted(engine: Engine, encoder_key: str, *, has_redis: bool) -> Iterator[None]:
    """Refuses a `serve` or `worker` that could not work with those already on this database."""
    with closing(Session(engine)) as session:
        session.take(encoder := f"encoder {encoder_key}", shared=True)
        if not session.take(_PROCESS, shared=has_redis):
            raise InputError(
                "Another backend is using this database. To run several, set `redis_url` for each of them as well."
            )
        processes, alike = session.holders(_PROCESS, encoder)
        if alike < processes:
            raise InputError(
                f"The other machines on this database use another encoder than this one's, {encoder_key}. "
                "Give all the same `encoder`. To change it, stop all of them first."
            )
        yield
