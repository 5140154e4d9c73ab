"""Agreement over time, and an alert when one annotator drifts from the rest."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from sqlalchemy import select

from active_learning.lanes import Lane
from agreement import coefficients
from agreement.answers import Answers
from agreement.diagnostics.drift import FALSE_ALARM, Shared, Spell, comparisons, spells
from agreement.estimate import Estimate, proportion
from agreement.report.records import Figure, Link, Section
from agreement.wording import counted, listed, number
from backend.desk import Desk
from backend.store.calls import Reason, calls_of
from backend.store.guidelines import load_versions, rule_changes, version_at
from backend.store.rows import AUDIT_ANSWERS, Role
from backend.store.schema import answers, calls, tasks
from backend.store.votes import OF_TASK, answered_by_at_least
from backend.workflow.answer_labels import gist_of

_MOST_PERIODS, _LEAST_IN_PERIOD = 8, 25
_EXAMPLES = 5
_SAME_ANSWER = "Answers match if they have the same choices and as many regions of each class, wherever those lie."


class Period(Struct, frozen=True):
    end: datetime
    version: int | None
    """Of the guidelines: the latest that changed a rule."""
    agreement: Estimate
    """How often two answers to a task match."""


class Difference(Struct, frozen=True):
    task: int
    says: str
    others_say: str


class Alert(Struct, frozen=True):
    annotator: int
    since: datetime
    raised: datetime
    disagreement: Estimate
    others_disagreement: Estimate
    """Of colleagues on the same tasks, or with the same partners at the same time."""
    commonest: tuple[Difference, ...]
    """The latest examples of the way in which they differ most often."""


class Drift(Struct, frozen=True):
    tasks: int
    """Shared and blind."""
    annotators: int
    compared: int
    """How many of them can be told from their partners."""
    periods: tuple[Period, ...]
    alerts: tuple[Alert, ...]
    false_alarm: float = FALSE_ALARM


class _Answered(NamedTuple):
    time: float
    task: int
    version: int | None
    pilot: int | None
    labels: dict[int, str]


def review(desk: Desk) -> Drift:
    answered = _shared_tasks(desk) if _can_be_watched(desk) else []
    shared = [Shared(task.labels, task.version, task.pilot) for task in answered]
    compared = comparisons(shared)
    changes = rule_changes(load_versions(desk.engine, desk.project))
    is_current = not changes or (bool(answered) and answered[-1].version == changes[-1].number)
    return Drift(
        tasks=len(answered),
        annotators=len({person for task in answered for person in task.labels}),
        compared=len(compared),
        periods=_periods(answered),
        alerts=tuple(_alert(spell, answered) for spell in spells(shared, compared) if spell.ongoing and is_current),
    )


def section(found: Drift, desk: Desk, *, private: bool) -> Section:
    title = "Agreement over time"
    if not _can_be_watched(desk):
        return Section(title, ("Drift can't be watched here: the project has no labels, choices or regions.",))
    if not found.tasks:
        return Section(title, ("No task has two answers given without a suggestion yet, so drift can't be seen.",))
    trend = tuple(Figure(_caption(period, found), period.agreement, percent=True) for period in found.periods)
    paragraphs = [
        f"How often two people give the same answer, on {counted(found.tasks, 'task')} answered with no suggestion."
        + (" Each point runs up to the time under it (UTC)." if len(trend) > 1 else ""),
        *([_SAME_ANSWER] if desk.mirror.rows.main_control is None else []),
        *_fall(found),
        *_advice(found, desk, private=private),
    ]
    rows = tuple(
        (desk.name_of(alert.annotator), one.says, one.others_say, Link(f"Task {one.task}", desk.task_url(one.task)))
        for alert in (found.alerts if private else ())
        for one in alert.commonest
    )
    return Section(
        title,
        tuple(paragraphs),
        figures=(Figure("Matching answers", trend[0].estimate, percent=True),) if len(trend) == 1 else (),
        trend=trend if len(trend) > 1 else (),
        header=("Annotator", "Said", "Others said", "Example") if rows else (),
        rows=rows,
    )


def _can_be_watched(desk: Desk) -> bool:
    return any(control.tag != "textarea" for control in desk.mirror.rows.config.controls)


def _caption(period: Period, found: Drift) -> str:
    if found.periods[0].version == found.periods[-1].version or period.version is None:
        return f"{period.end:%d %b %H:%M}"
    return f"{period.end:%d %b}, v{period.version}"


def _fall(found: Drift) -> list[str]:
    """The latest period against the first under the same rules, where their intervals don't even touch."""
    latest = found.periods[-1].agreement
    first = next(period.agreement for period in found.periods if period.version == found.periods[-1].version)
    if latest.high is None or first.low is None or latest.high >= first.low:
        return []
    fallen = f"It has fallen from {number(first.value, True)} to {number(latest.value, True)}."
    return [fallen if found.alerts else f"{fallen} Read the latest disagreements: a new kind of task may need a rule."]


def _advice(found: Drift, desk: Desk, *, private: bool) -> list[str]:
    rate = f"Someone in step with the team has at most a {found.false_alarm:.0%} chance of ever setting off the alert."
    if not found.compared:
        team = "With only two people" if found.annotators == 2 else "While people always work in the same pairs"
        return [f"{team}, nobody can tell which of them drifts. If agreement falls, have a third person join in."]
    if not found.alerts:
        return [f"Nobody has been found to drift from the rest. {rate}"]
    if not private:
        return ["Not everyone labels in the same way at present. The lead's dashboard has the details."]
    told = [
        f"{desk.name_of(alert.annotator)} has been out of step since about {alert.since:%d %b %H:%M} UTC: at odds with "
        f"others on {number(alert.disagreement.value, True)} of {counted(alert.disagreement.n, 'task')}, against "
        f"{number(alert.others_disagreement.value, True)} for colleagues on like tasks."
        for alert in found.alerts
    ]
    names = listed([desk.name_of(alert.annotator) for alert in found.alerts])
    return [*told, rate, f"Go through the examples with {names}. If the guidelines don't settle them, add a rule."]


def _shared_tasks(desk: Desk) -> list[_Answered]:
    """Blind answers that no dispute or doubt prompted, by task, in the order of the tasks' last such answers.

    Answers under an old rule stay: without them, the past would look better than it was.
    """
    query = (
        select(answers.c.task, tasks.c.lane, tasks.c.pilot, tasks.c.is_open)
        .add_columns(answers.c.annotator, answers.c.annotation, answers.c.label)
        .add_columns(answers.c.shown, answers.c.time, answers.c.updated)
        .join(tasks, OF_TASK)
        .where(answers.c.project == desk.project.id, answers.c.role.in_([Role.VOTE, Role.MISSED]))
        .where(tasks.c.answered_by >= 2)
        .order_by(answers.c.task, answers.c.time)
    )
    called = select(calls.c.task, calls.c.reason, calls.c.answers, calls.c.void_before).join(
        tasks, calls_of(desk.project)
    )
    calls_on: dict[int, dict[str, int]] = {}
    reopened_at = {}
    with desk.engine.connect() as connection:
        rows = connection.execute(query).all()
        for task, reason, wanted, void_before in connection.execute(called):
            calls_on.setdefault(task, {})[reason] = wanted
            if void_before:
                reopened_at[task] = void_before
    changes = rule_changes(load_versions(desk.engine, desk.project))
    pages = () if desk.mirror.rows.main_control else desk.mirror.pages(answered_by_at_least(2))
    gists = {answer.id: gist_of(answer) for page in pages for task in page for answer in task.annotations}
    found = []
    for (task, lane, pilot, is_open), given in groupby(rows, lambda row: row[:4]):
        asked = calls_on.get(task, {})
        first = [row[4:] for row in given][: _unprompted(lane, asked, desk.project.maximum_annotations)]
        if pilot and is_open and len(first) < asked.get(Reason.PILOT, 0):
            continue  # the test must see each task once, in its final state
        blind = [
            (person, said, made, updated)
            for person, annotation, label, shown, made, updated in first
            if (said := label or gists.get(annotation))
            if person is not None and not shown and updated < reopened_at.get(task, math.inf)
        ]
        versions = {version_at(changes, updated) for *_, updated in blind}
        if len(blind) >= 2 and len(versions) == 1:
            labels = {person: label for person, label, *_ in blind}
            found.append(_Answered(blind[-1][2], task, versions.pop(), pilot, labels))
    return sorted(found, key=lambda task: (task.version or 0, task.time))


def _unprompted(lane: str | None, asked: dict[str, int], overlap: int) -> int | None:
    """How many of a task's first answers it would have had whatever they said; None for all."""
    if lane == Lane.AUDIT:
        return max(AUDIT_ANSWERS, overlap)
    if lane == Lane.PILOT:
        return asked.get(Reason.PILOT)
    if Reason.THIRD_OPINION in asked:
        return min(asked[reason] for reason in asked if reason != Reason.OLD_RULE) - 1
    rechecks = [wanted - 1 for reason, wanted in asked.items() if reason != Reason.OLD_RULE]
    return min(overlap, *rechecks) if rechecks else None


def _periods(answered: Sequence[_Answered]) -> tuple[Period, ...]:
    """Of about equally many tasks each, and never across a change of rules."""
    size = max(_LEAST_IN_PERIOD, len(answered) / _MOST_PERIODS)
    periods = []
    for version, group in groupby(answered, lambda task: task.version):
        under = list(group)
        for places in np.array_split(np.arange(len(under)), max(1, int(len(under) / size))):
            part = under[places[0] : places[-1] + 1]
            columns = zip(*((task.task, *answer) for task in part for answer in task.labels.items()), strict=True)
            periods.append(Period(_moment(part[-1]), version, coefficients.raw(Answers.from_columns(*columns))))
    return tuple(periods[-_MOST_PERIODS:])


def _alert(spell: Spell, answered: Sequence[_Answered]) -> Alert:
    differences = []
    for task in answered[spell.start :]:
        others = Counter(label for person, label in task.labels.items() if person != spell.annotator)
        usual = others.most_common(1)[0][0]
        if task.labels.get(spell.annotator, usual) != usual:
            differences.append(Difference(task.task, task.labels[spell.annotator], usual))
    often = Counter((one.says, one.others_say) for one in differences)
    differences.sort(key=lambda one: often[one.says, one.others_say])
    return Alert(
        spell.annotator,
        _moment(answered[spell.start]),
        _moment(answered[spell.raised]),
        proportion(spell.own_at_odds, spell.own, empty_reason=""),
        proportion(spell.others_at_odds, spell.others, empty_reason=""),
        tuple(differences[::-1][:_EXAMPLES]),
    )


def _moment(task: _Answered) -> datetime:
    return datetime.fromtimestamp(task.time, UTC)
