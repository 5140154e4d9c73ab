"""Each pilot round's agreement, with a go or no-go."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from scipy.special import bdtr
from sqlalchemy import func, select

from agreement.estimate import Estimate
from agreement.report import Figure, Link, Section, build_report
from agreement.report.advice import BANDS, EDGES
from agreement.report.records import Confusion, ControlReport
from agreement.sidecar import study_of_project
from agreement.wording import MEASURES, counted, interval, listed, number
from backend.desk import Desk
from backend.store.calls import Reason, calls_of, unmet_calls
from backend.store.schema import calls, tasks
from backend.store.votes import ballots
from ls_bridge.records import Task
from ls_bridge.results import chosen_label

Decision = Literal["under way", "too few answers", "go", "no-go"]

WITHOUT_A_PAIR = "Read the disagreements, and add a rule for each pattern."

_FEWEST_TASKS = 20
_NEARLY_DONE = 0.05  # a task that someone opened and left must not hold up the decision
_WORTH_A_RULE = 0.1
_MOST_PAIRS = 3
_LEANING = 0.75
_BY_CHANCE = 0.01


class Split(Struct, frozen=True):
    """A pair of labels that needs a rule, and who sides with which if they keep to it."""

    pair: Confusion
    camps: tuple[tuple[str, ...], tuple[str, ...]] | None


class Round(Struct, frozen=True, kw_only=True):
    number: int
    started: float
    tasks: int
    waiting: int
    decision: Decision
    measure: str
    agreement: Estimate | None
    """Of the control on which people agree least."""
    splits: tuple[Split, ...]


class Pilots(Struct, frozen=True):
    rounds: tuple[Round, ...]


def review(desk: Desk) -> Pilots:
    project = desk.project
    asked = (
        select(calls.c.round, func.min(calls.c.time), func.count())
        .join(tasks, calls_of(project))
        .where(calls.c.reason == Reason.PILOT)
        .group_by(calls.c.round)
        .order_by(calls.c.round)
    )
    with desk.engine.connect() as connection:
        rounds = connection.execute(asked).all()
        waiting = Counter(call.round for call in connection.execute(unmet_calls(project)))
    return Pilots(tuple(_round(desk, place, started, size, waiting[place]) for place, started, size in rounds))


def section(found: Pilots, desk: Desk, *, private: bool) -> Section:
    if not found.rounds:
        return Section("Pilot", ("No round has been run. A pilot shows whether the guidelines are clear enough.",))
    latest = found.rounds[-1]
    splits = latest.splits if latest.decision != "under way" else ()
    steps = [_split_sentence(split, named=private) for split in splits]
    if latest.decision == "no-go" and not steps:
        steps.append(WITHOUT_A_PAIR)
    return Section(
        "Pilot",
        paragraphs=(decision_sentence(latest), *steps),
        trend=tuple(
            Figure(f"Round {one.number}", one.agreement)
            for one in found.rounds
            if one.agreement and len(found.rounds) > 1
        ),
        header=("Round", "Decision", "Agreement (95% interval)", "Tasks", "Pairs that need a rule"),
        rows=tuple(_row(one) for one in reversed(found.rounds)),
        links=tuple(
            Link(f"{_names(split.pair)}: {example.excerpt}", example.url)
            for split in splits
            for example in split.pair.examples
            if example.url
        ),
    )


def decision_sentence(one: Round) -> str:
    if one.decision == "under way":
        return f"Round {one.number} is under way: {one.tasks - one.waiting:,} of {one.tasks:,} tasks are done."
    if one.decision == "too few answers" or one.agreement is None:
        return f"Round {one.number} has too few shared tasks, or labels in use, to decide. Run a larger one."
    figure = f"{MEASURES[one.measure]} is {number(one.agreement.value)}"
    if one.decision == "go":
        hedge = " It could be a little lower, so keep an eye on it." if (one.agreement.low or 0) < EDGES[-1] else ""
        return f"Round {one.number}: go. {figure}, so the guidelines are clear enough.{hedge}"
    why = (
        "people follow different rules" if any(split.camps for split in one.splits) else f"a go needs over {EDGES[-1]}"
    )
    return f"Round {one.number}: no-go. {figure}, and {why}."


def _round(desk: Desk, place: int, started: float, size: int, waiting: int) -> Round:
    # A round stays as it was answered, even once its answers have been replaced under a new rule.
    answered = [ballot.task for ballot in ballots(desk.mirror, tasks.c.pilot == place, with_outdated=True)]
    names = desk.names({vote.completed_by for task in answered for vote in task.annotations})
    report = build_report(study_of_project(desk.project, answered, names, desk.server), disagreements=0)
    scored = [control for control in report.controls if _figure(control).value is not None]
    weakest = min(scored, key=lambda control: _figure(control).value or 0, default=None)
    splits = tuple(
        Split(pair, _camps(desk, answered, control.name, pair))
        for control in scored
        for pair in control.confusions[:_MOST_PAIRS]
        if pair.items >= 3 and pair.share >= _WORTH_A_RULE
    )
    decision: Decision = "no-go"
    if waiting > _NEARLY_DONE * size:
        decision = "under way"
    elif weakest is None or max(control.items for control in scored) < _FEWEST_TASKS:
        decision = "too few answers"
    elif weakest.headline.band == BANDS[-1] and not any(split.camps for split in splits):
        decision, splits = "go", ()
    return Round(
        number=place,
        started=started,
        tasks=size,
        waiting=waiting,
        decision=decision,
        measure=weakest.headline.measure if weakest else "krippendorff_alpha",
        agreement=_figure(weakest) if weakest else None,
        splits=splits,
    )


def _camps(
    desk: Desk, answered: Sequence[Task], name: str, pair: Confusion
) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Who keeps to which label on the tasks that split between the two. Unlike the report's camps, it suits three."""
    control = next((control for control in desk.mirror.rows.config.controls if control.name == name), None)
    if control is None:
        return None
    captions = {choice.label: choice.caption for choice in control.choices}
    sides: dict[int | None, Counter[str | None]] = defaultdict(Counter)
    for task in answered:
        given = {vote.completed_by: captions.get(chosen_label(vote.items, control) or "") for vote in task.annotations}
        if {pair.first, pair.second} <= set(given.values()):
            for user, label in given.items():
                sides[user][label] += 1

    def keeping_to(label: str) -> tuple[str, ...]:
        tallies = {user: (tally[label], tally[pair.first] + tally[pair.second]) for user, tally in sides.items()}
        return tuple(
            sorted(
                desk.name_of(user)
                for user, (chosen, total) in tallies.items()
                if chosen > _LEANING * total and 2 * bdtr(total - chosen, total, 0.5) < _BY_CHANCE
            )
        )

    first, second = keeping_to(pair.first), keeping_to(pair.second)
    return (first, second) if first and second else None


def _split_sentence(split: Split, *, named: bool) -> str:
    pair = split.pair
    sentence = (
        f"Write a rule that tells “{pair.first}” from “{pair.second}”: people split on {counted(pair.items, 'task')}."
    )
    if split.camps is None:
        return sentence
    first, second = (listed(camp) if named else counted(len(camp), "annotator") for camp in split.camps)
    return f"{sentence} There are two camps: {first} chose “{pair.first}”, and {second} chose “{pair.second}”."


def _row(one: Round) -> tuple[str, ...]:
    figure = f"{number(one.agreement.value)} ({interval(one.agreement)})" if one.agreement else "–"
    pairs = "; ".join(_names(split.pair) for split in one.splits)
    return (
        str(one.number),
        one.decision,
        figure,
        f"{one.tasks - one.waiting:,} of {one.tasks:,}" if one.waiting else f"{one.tasks:,}",
        pairs,
    )


def _names(pair: Confusion) -> str:
    return f"{pair.first} or {pair.second}"


def _figure(control: ControlReport) -> Estimate:
    return control.estimates[control.headline.measure]
