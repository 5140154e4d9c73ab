"""Requests that go through a project's tasks. On a large project another process does them.

A busy thread in the web process would slow down /predict and the webhook, which annotators wait for.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator

import msgspec
from werkzeug.datastructures import MultiDict

from backend.dashboard.actions import ACTIONS
from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.logs import start_logging
from backend.settings import Settings
from backend.store.database import open_store
from backend.workflow.data_set import DataSet
from backend.workflow.export import Format, export_bytes
from ls_bridge.errors import LabelproofError

_MANY_TASKS = 5000
_LONG_ACTIONS = ("publish", "reopen")
_PIECE_BYTES = 2**18
_REFUSED = 2


class _Download(msgspec.Struct, frozen=True, tag=True):
    kind: Format

    def run(self, desk: Desk) -> Iterator[bytes]:
        return export_bytes(DataSet(desk), self.kind)


class _Action(msgspec.Struct, frozen=True, tag=True):
    name: str
    form: list[tuple[str, str]]

    def run(self, desk: Desk) -> Iterator[bytes]:
        yield ACTIONS[self.name](desk, MultiDict(self.form)).encode()


class _Errand(msgspec.Struct, frozen=True):
    settings: Settings
    project: int
    work: _Download | _Action


def download(desk: Desk, kind: Format) -> Iterator[bytes]:
    here = _Download(kind).run(desk)  # it reads nothing yet, but refuses before the reply has begun
    return _elsewhere(desk, _Download(kind)) if desk.mirror.tally.tasks > _MANY_TASKS else here


def act(desk: Desk, name: str, form: MultiDict[str, str]) -> str:
    if name in _LONG_ACTIONS and desk.mirror.tally.tasks > _MANY_TASKS:
        return b"".join(_elsewhere(desk, _Action(name, list(form.items(multi=True))))).decode()
    return ACTIONS[name](desk, form)


def _elsewhere(desk: Desk, work: _Download | _Action) -> Iterator[bytes]:
    """Settings hold secrets, so they go through a pipe. A failure raises, so that half a file never looks whole."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin
        assert child.stdout
        try:
            with child.stdin:
                child.stdin.write(msgspec.json.encode(_Errand(desk.service, desk.project.id, work)))
            while len(piece := child.stdout.read(_PIECE_BYTES)) == _PIECE_BYTES:
                yield piece
            if child.wait() == _REFUSED:
                raise LabelproofError(piece.decode(errors="replace"))
            if child.returncode:
                raise subprocess.CalledProcessError(child.returncode, command)
            yield piece
        finally:
            child.kill()  # the lead may have cancelled a download


def _main() -> None:
    errand = msgspec.json.decode(sys.stdin.buffer.read(), type=_Errand)
    start_logging()
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        desk = Desk.open(open_store(DataFolder.of(errand.settings)), errand.settings, errand.project)
        sys.stdout.buffer.writelines(errand.work.run(desk))
    except LabelproofError as error:  # a download is refused before it comes here
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(_REFUSED)
    except Exception:
        logging.exception("A request of the dashboard failed.")  # the log's format keeps task text out
        sys.exit(1)


if __name__ == "__main__":
    _main()
