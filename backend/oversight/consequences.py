"""What follows from a flag, a missed canary or a dispute: discounts, and calls for another answer."""

import math
from collections import Counter
from collections.abc import Mapping

from sqlalchemy import delete, func, select

from backend.oversight.flag import Judgement
from backend.store.calls import Reason, called_for, calls_of, has_verdict, record_calls
from backend.store.mirror import Mirror
from backend.store.projects import raise_revision
from backend.store.rows import Role
from backend.store.schema import answers, calls, suspicions, tasks
from backend.store.upsert import upsert
from backend.store.votes import IS_STAMPED, OF_TASK, counts

RECHECK_SHARE = 0.25


def discount(mirror: Mirror, judgements: Mapping[int, Judgement]) -> None:
    """Store the spells of stamping. One that goes on also covers the answers still to come."""
    rows = [
        {
            "project": mirror.project.id,
            "annotator": annotator,
            "start": start,
            "end": math.inf if judgement.flagged and (start, end) == judgement.suspect[-1] else end,
        }
        for annotator, judgement in judgements.items()
        for start, end in judgement.suspect
    ]
    with mirror.engine.begin() as connection:
        theirs = suspicions.c.project == mirror.project.id
        if {tuple(row.values()) for row in rows} != set(
            map(tuple, connection.execute(select(suspicions).where(theirs)))
        ):
            raise_revision(connection, mirror.project.id)
            connection.execute(delete(suspicions).where(theirs))
            upsert(connection, suspicions, rows)


def recheck_stamped(mirror: Mirror) -> None:
    """Call back a share of the stamped tasks: those whose suggestion was likeliest to be wrong."""
    project = mirror.project
    query = (
        select(tasks.c.id, tasks.c.answered_by, called_for(project, Reason.STAMPED).label("is_called"))
        .join(answers, OF_TASK)
        .where(counts(project), IS_STAMPED)
        .order_by(answers.c.confidence.nulls_first(), answers.c.time)
    )
    with mirror.engine.connect() as connection:
        rows = connection.execute(query).all()
    stamps, stamped = Counter(row.id for row in rows), {row.id: row for row in rows}.values()
    due = math.ceil(RECHECK_SHARE * len(stamped)) - sum(row.is_called for row in stamped)
    unread = [row for row in stamped if row.answered_by == stamps[row.id] and not row.is_called]
    record_calls(mirror.engine, project, Reason.STAMPED, {row.id: row.answered_by + 1 for row in unread[: max(0, due)]})


def replace_missed_canaries(mirror: Mirror) -> None:
    project = mirror.project
    wanted = func.count() + max(1, project.maximum_annotations)
    called = select(calls.c.answers).where(calls_of(project), calls.c.reason == Reason.CANARY).scalar_subquery()
    query = (
        select(tasks.c.id, wanted)
        .join(answers, OF_TASK)
        .where(answers.c.project == project.id, answers.c.role == Role.MISSED)
        .group_by(tasks.c.project, tasks.c.id)
        .having(wanted > func.coalesce(called, 0))
    )
    with mirror.engine.connect() as connection:
        due = dict(connection.execute(query).all())
    record_calls(mirror.engine, project, Reason.CANARY, due)


def ask_third_opinions(mirror: Mirror) -> None:
    project = mirror.project
    query = (
        select(tasks.c.id, tasks.c.answered_by + 1)
        .join(answers, OF_TASK)
        .where(counts(project), tasks.c.answered_by >= 2, ~tasks.c.is_open, tasks.c.pilot.is_(None))
        .where(~has_verdict(project), ~called_for(project, Reason.THIRD_OPINION))
        .group_by(tasks.c.project, tasks.c.id)
        .having(func.count() == 2, func.count(answers.c.label.distinct()) == 2)
    )
    with mirror.engine.connect() as connection:
        due = dict(connection.execute(query).all())
    record_calls(mirror.engine, project, Reason.THIRD_OPINION, due)
