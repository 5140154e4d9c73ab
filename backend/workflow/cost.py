"""What the labels have cost, and what finishing will, from the seconds that Label Studio records for each."""

import math
from collections import Counter
from enum import StrEnum

import numpy as np
from msgspec import Struct
from sqlalchemy import case, func, select

from active_learning.lanes import Lane
from agreement.coding import Floats
from agreement.estimate import Z95, Estimate, undefined
from agreement.report.records import Section
from agreement.wording import counted
from backend.desk import Desk
from backend.store.calls import Reason, calls_of, has_verdict, is_waiting, unmet_calls
from backend.store.rows import AUDIT_ANSWERS, Role
from backend.store.schema import answers, calls, tasks
from backend.store.votes import counts
from backend.workflow.audit import unclear_labels
from ls_bridge.errors import InputError

_NEVER_A_BREAK = 300  # seconds
_ENOUGH_TIMED = 5
_LATEST = 500  # people speed up, so the forecast rests on their latest answers
_NO_TIMES = "No answer has a time yet. Label a few tasks, or give `labelproof cost` a guess with `--seconds 30`."


class Work(StrEnum):
    FIRST = "First labels"
    SECOND = "Second labels"
    PILOT = "Pilots"
    RECHECK = "Rechecks"
    REVIEW = "Review"
    SKIP = "Skips"


class Line(Struct, frozen=True):
    work: Work
    done: int
    hours_spent: float
    to_do: float
    """Expected, since disputes to come can only be estimated."""
    hours_to_finish: float


class Cost(Struct, frozen=True, kw_only=True):
    """Money is None where there is no hourly rate or no time."""

    hourly_rate: float | None
    seconds_per_label: Estimate
    labelled_tasks: int
    tasks_to_label: int
    lines: tuple[Line, ...]
    hours_spent: float
    hours_to_finish: float
    per_label: float | None
    per_task: float | None
    """All that is spent, for each labelled task."""
    spent: float | None
    to_finish: float | None
    untimed: int
    """Answers with no time, counted at the usual one."""
    breaks: int
    """Answers that took longer than `break_seconds`, counted at the usual time."""
    break_seconds: float
    imported: int
    """Answers that were imported with no time, and are left out."""


def review(desk: Desk, *, rate: float | None = None, seconds: float | None = None, goal: int | None = None) -> Cost:
    """`rate` outranks the stored one. `seconds` replaces the measured pace in the forecast, and `goal` is how many
    tasks should be labelled in the end, if not all."""
    rate = desk.choices.hourly_rate if rate is None else rate
    if not 0 <= rate <= 1e9:
        raise InputError("The hourly rate must be between 0 and 1,000,000,000.")
    if seconds is not None and not 0 < seconds <= 86_400:
        raise InputError("The seconds for a task must be above 0, and a day at most.")
    work, taken, imported = _work_done(desk)
    is_label = (work != Work.REVIEW) & (work != Work.SKIP)
    limit = _break_limit(taken[is_label])
    is_break = taken > np.where(work == Work.REVIEW, max(limit, _break_limit(taken[work == Work.REVIEW])), limit)
    is_timed = ~np.isnan(taken) & ~is_break
    pace = _mean(taken[is_timed & is_label]) if seconds is None else Estimate(seconds, None, None, 0)
    labelled = desk.mirror.tally.answered
    to_label, to_do = _work_left(desk, None if goal is None else max(0, goal - labelled))

    lines = []
    for kind in Work:
        timed, done = taken[is_timed & (work == kind)], int((work == kind).sum())
        like = timed if len(timed) >= _ENOUGH_TIMED else taken[is_timed & is_label]
        usual, lately = (float(part.mean()) if len(like) else seconds or 0 for part in (like, like[-_LATEST:]))
        spent = float(timed.sum()) + (done - len(timed)) * usual
        if done or to_do[kind]:
            lines.append(Line(kind, done, spent / 3600, to_do[kind], to_do[kind] * (seconds or lately) / 3600))
    hours_spent, hours_left = sum(line.hours_spent for line in lines), sum(line.hours_to_finish for line in lines)

    def money(hours: float) -> float | None:
        return hours * rate if rate and pace.value else None

    return Cost(
        hourly_rate=rate or None,
        seconds_per_label=pace,
        labelled_tasks=labelled,
        tasks_to_label=to_label,
        lines=tuple(lines),
        hours_spent=hours_spent,
        hours_to_finish=hours_left,
        per_label=money((pace.value or 0) / 3600),
        per_task=money(hours_spent / labelled) if labelled else None,
        spent=money(hours_spent),
        to_finish=money(hours_left),
        untimed=int(np.isnan(taken).sum()),
        breaks=int(is_break.sum()),
        break_seconds=limit,
        imported=imported,
    )


def section(found: Cost, desk: Desk, *, private: bool) -> Section:
    rate = found.hourly_rate if private else None
    title, seconds = "Cost" if rate else "Time", found.seconds_per_label.value
    if seconds is None:
        return Section(title, (_NO_TIMES,))

    def amount(hours: float) -> str:
        return f"{hours * rate:,.2f} ({_duration(hours)})" if rate and hours else _duration(hours)

    each = f"A label takes {seconds:,.{0 if seconds >= 10 else 1}f} seconds"
    each += f", which is {_price(found.per_label)} at {_price(rate).removesuffix('.00')} an hour." if rate else "."
    if rate and found.per_task:
        each += f" With second labels, rechecks and review, a labelled task has cost {_price(found.per_task)}."
    left = f" {counted(found.tasks_to_label, 'more task')} included" if found.tasks_to_label else ""
    finish = f"To finish{left and ',' + left}: about {amount(found.hours_to_finish)}."
    paragraphs = [
        each,
        f"Spent so far: {amount(found.hours_spent)}. {finish if found.hours_to_finish else 'Nothing is left to do.'}",
        *_caveats(found),
    ]
    if private and not rate:
        paragraphs.append(f"To see money, run `labelproof set --project {desk.project.id} hourly_rate=400`.")
    rows = tuple(
        (
            line.work.value,
            f"{line.done:,}",
            amount(line.hours_spent),
            f"{line.to_do:,.0f}",
            amount(line.hours_to_finish),
        )
        for line in found.lines
    )
    return Section(title, tuple(paragraphs), header=("Work", "Done", "Spent", "To do", "To finish"), rows=rows)


def _caveats(found: Cost) -> list[str]:
    guessed = []
    if found.breaks:
        limit = _duration(found.break_seconds / 3600)
        guessed.append(f"{counted(found.breaks, 'answer')} left open for over {limit}")
    if found.untimed:
        guessed.append(f"{counted(found.untimed, 'answer')} with no recorded time")
    notes = [f"Estimated at the usual pace: {' and '.join(guessed)}."] if guessed else []
    if found.imported:
        notes.append(f"Left out: {counted(found.imported, 'imported answer')} with no time.")
    if 0 < found.seconds_per_label.n < 30:
        notes.append(f"The pace rests on only {counted(found.seconds_per_label.n, 'answer')}, so it is rough.")
    return notes


def _work_done(desk: Desk) -> tuple[np.ndarray, Floats, int]:
    """Each answer's kind of work and its seconds (NaN if unknown), oldest first; and how many were left out."""
    query = (
        select(answers.c.task, answers.c.role, answers.c.seconds, answers.c.is_at_work)
        .where(answers.c.project == desk.project.id)
        .order_by(answers.c.time)
    )
    special = select(tasks.c.id, tasks.c.lane).where(desk.mirror.in_project, tasks.c.lane.in_([Lane.AUDIT, Lane.PILOT]))
    called = select(calls.c.task, calls.c.reason, calls.c.answers).join(tasks, calls_of(desk.project))
    with desk.engine.connect() as connection:
        rows = connection.execute(query).all()
        lanes = {row.id: row.lane for row in connection.execute(special.where(tasks.c.is_touched))}
        asked = connection.execute(called).all()
    overlap = desk.project.maximum_annotations
    piloted = {task: wanted for task, reason, wanted in asked if reason == Reason.PILOT}
    rechecked = {task for task, reason, _ in asked if reason != Reason.PILOT}
    work, taken, place = [], [], Counter[int]()
    for task, role, seconds, is_at_work in rows:
        lane = lanes.get(task)
        if role in (Role.VERDICT, Role.SKIP):
            kind = Work.REVIEW if role == Role.VERDICT else Work.SKIP
        else:
            place[task] += 1
            planned = piloted.get(task) or max(overlap, AUDIT_ANSWERS if lane == Lane.AUDIT else 1)
            if task in rechecked and place[task] > planned:
                kind = Work.RECHECK
            else:
                kind = Work.PILOT if lane == Lane.PILOT else Work.FIRST if place[task] == 1 else Work.SECOND
        if is_at_work or seconds:
            work.append(kind.value)
            taken.append(seconds or math.nan)
    return np.array(work, dtype=str), np.array(taken, dtype=np.float64), len(rows) - len(work)


def _break_limit(taken: Floats) -> float:
    """Longer than this, a task was left open. Times spread by factors, so the fence is Tukey's on their logarithms."""
    known = taken[~np.isnan(taken)]
    if not len(known):
        return _NEVER_A_BREAK
    low, middle, high = np.quantile(known, [0.25, 0.5, 0.75], method="lower")
    return float(max(_NEVER_A_BREAK, np.clip(high * min(high / low, 20) ** 3, 3 * middle, 20 * middle)))


def _mean(seconds: Floats) -> Estimate:
    if not len(seconds):
        return undefined(_NO_TIMES)
    mean = float(seconds.mean())
    if len(seconds) < _ENOUGH_TIMED:
        return Estimate(mean, None, None, len(seconds))
    half = Z95 * float(seconds.std(ddof=1)) / math.sqrt(len(seconds))
    return Estimate(mean, max(0, mean - half), mean + half, len(seconds))


def _work_left(desk: Desk, most_tasks: int | None) -> tuple[int, dict[Work, float]]:
    """How many more tasks will be labelled, and how many answers of each kind are still to come."""
    project = desk.project
    unmet = unmet_calls(project).add_columns(tasks.c.answered_by)
    is_audit = tasks.c.lane == Lane.AUDIT
    places = case((is_audit & (tasks.c.overlap < AUDIT_ANSWERS), AUDIT_ANSWERS), else_=tasks.c.overlap)
    is_called = is_waiting(project)
    lacking = (
        select(tasks.c.answered_by, places, func.count())
        .where(desk.mirror.in_project, tasks.c.is_open | is_audit, ~is_called, ~has_verdict(project))
        .group_by(tasks.c.answered_by, tasks.c.overlap, tasks.c.lane)
    )
    with desk.engine.connect() as connection:
        groups = connection.execute(lacking).all()
        called = {row.task: row for row in connection.execute(unmet.order_by(calls.c.answers))}
    to_do = dict.fromkeys(Work, 0.0)
    for _, reason, wanted, _, given in called.values():
        to_do[Work.PILOT if reason == Reason.PILOT else Work.RECHECK] += wanted - given
    promised = sum(not row.answered_by for row in called.values())
    untouched = sum(size for given, _, size in groups if not given)
    new = untouched if most_tasks is None else min(untouched, max(0, most_tasks - promised))
    to_be_shared = 0.0
    for given, wanted, size in groups:
        expected = size if given else size * new / untouched
        to_do[Work.SECOND] += expected * max(0, wanted - max(1, given))
        to_be_shared += expected if given < 2 <= wanted else 0
    waiting, dispute_rate, unclear_rate = _disputes(desk)
    to_do[Work.FIRST] = new
    to_do[Work.RECHECK] += to_be_shared * dispute_rate if desk.choices.third_opinion else 0
    to_do[Work.REVIEW] = waiting + to_be_shared * dispute_rate + new * unclear_rate
    return new + promised, to_do


def _disputes(desk: Desk) -> tuple[int, float, float]:
    """The tasks that wait for a verdict, and the shares of shared tasks and of the others that have needed one."""
    is_vote = answers.c.role == Role.VOTE
    query = (
        select(
            func.count().filter(is_vote).label("votes"),
            func.count(answers.c.label.distinct()).filter(is_vote).label("labels"),
            func.count().filter(answers.c.label.in_(unclear_labels(desk))).label("unclear"),
            func.count().filter(~is_vote).label("verdicts"),
        )
        .where(counts(desk.project))
        .group_by(answers.c.task)
    )
    waiting, needed, seen = 0, Counter[bool](), Counter[bool]()
    with desk.engine.connect() as connection:
        per_task = query.subquery()
        for votes, labels, unclear, verdicts, size in connection.execute(
            select(per_task, func.count()).group_by(*per_task.c)
        ):
            is_disputed = labels > 1 or unclear > 0
            waiting += size if is_disputed and not verdicts else 0
            seen[votes > 1] += size
            # Where answers are no single label, only a verdict shows that there was a dispute.
            needed[votes > 1] += size if is_disputed or (verdicts and not labels) else 0
    return waiting, needed[True] / max(1, seen[True]), needed[False] / max(1, seen[False])


def _duration(hours: float) -> str:
    if not hours:
        return "0"
    return f"{hours:,.1f} h" if hours >= 1 else f"{hours * 60:.0f} min" if hours >= 1 / 60 else f"{hours * 3600:.0f} s"


def _price(value: float | None) -> str:
    return f"{value:.2g}" if value and value < 0.1 else f"{value or 0:,.2f}"
