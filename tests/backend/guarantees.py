"""What must hold after any fault. That nobody's Submit fails is checked by the simulated annotators, who raise."""

import time
from contextlib import suppress
from functools import partial
from itertools import pairwise

from sqlalchemy import select

from backend.desk import Desk
from backend.settings import Settings
from backend.status import read_status
from backend.store.schema import ledger
from ls_bridge.exposure import our_rows
from tests.backend.rig import read_tasks, wait_for


def read_ledger(engine):
    with engine.connect() as connection:
        return {entry.key: entry for entry in connection.execute(select(ledger))}


def is_caught_up(engine, client, project):
    """Whether the mirror is what a clean read gives, every open task is queued, and ranking is on."""
    desk, tasks = Desk.open(engine, Settings(), project.id), read_tasks(client, project)
    return (
        list(map(_essence, desk.mirror.find())) == list(map(_essence, tasks))
        and all(our_rows(task) for task in tasks if not task.is_labeled)
        and (desk.stored.state.failure, desk.project.sampling) == (None, "Uncertainty sampling")
    )


def check_guarantees(engine, client, project, turns, earlier_ledger):
    """`turns` are all that the annotators have done. Gives the project's status."""
    tasks, entries = read_tasks(client, project), read_ledger(engine)
    assert earlier_ledger.items() <= entries.items()
    for task in tasks:
        for row in our_rows(task):
            assert not row.items or entries[row.items[0]["id"]].task == task.id
        posted = [(row.score, [item["value"] for item in row.items]) for row in our_rows(task)]
        assert all(earlier != later for earlier, later in pairwise(posted)), f"posted twice: {posted}"
    assert len(client.webhooks(project.id)) == 1

    status = read_status(engine, project.id, Settings().defaults, time.time())
    edits = [turn.suggested != turn.answered for turn in turns if turn.suggested]
    assert (status.team.suggestions, status.team.edited) == (len(edits), sum(edits))
    assert (status.queue.tasks, status.queue.open) == (len(tasks), sum(not task.is_labeled for task in tasks))
    assert (status.problems, client.project(project.id).sampling) == ([], "Uncertainty sampling")
    return status


def wait_for_guarantees(engine, client, project, turns, earlier_ledger):
    """For a worker that is running, and may change something between two readings. A true breach never goes away."""

    def hold():
        with suppress(AssertionError):
            return is_caught_up(engine, client, project) and check()

    check = partial(check_guarantees, engine, client, project, turns, earlier_ledger)
    try:
        return wait_for(hold)
    except AssertionError:
        check()  # names the breach
        raise


def _essence(task):
    return task.id, task.data, task.is_labeled, task.annotations, [row.id for row in our_rows(task)]
