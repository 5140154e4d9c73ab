"""How often suggestions are edited, by each annotator and over time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import Engine, case, select

from active_learning.lanes import Lane
from agreement import Estimate, proportion
from backend.store.schema import answers

_MOST_PERIODS = 8
_SHORTEST_PERIOD = 25

Outcome = tuple[float, bool]
"""When a suggestion was answered, and whether it was edited."""


class Period(Struct, frozen=True):
    start: datetime
    end: datetime
    edit_rate: Estimate


class EditRate(Struct, frozen=True, kw_only=True):
    suggestions: int
    edited: int
    edit_rate: Estimate
    over_time: tuple[Period, ...]
    """Runs of equally many suggestions, oldest first."""


def summarise(outcomes: Sequence[Outcome]) -> EditRate:
    """`outcomes` are in order of time."""
    periods = min(_MOST_PERIODS, max(1, len(outcomes) // _SHORTEST_PERIOD))
    runs = [
        outcomes[len(outcomes) * index // periods : len(outcomes) * (index + 1) // periods] for index in range(periods)
    ]
    return EditRate(
        suggestions=len(outcomes),
        edited=sum(edited for _, edited in outcomes),
        edit_rate=_rate(outcomes),
        over_time=tuple(Period(moment(run[0][0]), moment(run[-1][0]), _rate(run)) for run in runs if run),
    )


def edit_rates(engine: Engine, project_id: int) -> tuple[EditRate, dict[int, EditRate]]:
    """The team's rate, and that of everyone who has annotated. Canaries don't count."""
    edited = case((answers.c.shown & answers.c.lane.is_distinct_from(Lane.CANARY), answers.c.differs))
    query = select(answers.c.annotator, answers.c.time, edited).where(answers.c.project == project_id)
    team: list[Outcome] = []
    by_annotator: dict[int, list[Outcome]] = defaultdict(list)
    with engine.connect() as connection:
        for annotator, time, differs in connection.execute(query.order_by(answers.c.time)).all():
            outcome = [] if differs is None else [(time, differs)]
            team += outcome
            if annotator is not None:
                by_annotator[annotator] += outcome
    return summarise(team), {annotator: summarise(by_annotator[annotator]) for annotator in sorted(by_annotator)}


def advice(rate: EditRate) -> str:
    """What the team's rate means for the lead."""
    estimate = rate.edit_rate
    if estimate.low is None or estimate.high is None:
        return "Nobody has answered a suggestion yet. Annotators get suggestions by pressing Label All Tasks."
    counted = f"Annotators changed {rate.edited:,} of {rate.suggestions:,} suggestions."
    if rate.suggestions < _SHORTEST_PERIOD:
        return f"{counted} That is too few to judge."
    latest = rate.over_time[-1].edit_rate
    if estimate.high < 0.05 or (latest.high or 1) < 0.05:
        return (
            f"{counted} Lately almost none are changed: either the model is nearly always right, or people accept "
            "without reading. labelproof's dashboard tells which."
        )
    return (
        f"{counted} The queue serves the tasks that the model is least sure of, so expect many edits. "
        "labelproof's dashboard shows whether each person edits as often as expected."
    )


def _rate(outcomes: Sequence[Outcome]) -> Estimate:
    edits = sum(edited for _, edited in outcomes)
    return proportion(edits, len(outcomes), empty_reason="No suggestion has been answered yet.")


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)
