"""What a lead is shown about each annotator. It judges people, so it never goes to Label Studio."""

from itertools import accumulate

from msgspec import Struct, structs
from sqlalchemy import Engine

from agreement.estimate import Estimate, proportion
from agreement.tasks import region_controls
from agreement.wording import listed
from backend.editing.rates import EditRate, edit_rates
from backend.editing.rates import advice as edit_advice
from backend.oversight.anchoring import Anchoring, anchoring
from backend.oversight.flag import Judgement, band, judge
from backend.oversight.history import observations
from backend.store.projects import ReportState, known_project
from backend.store.rows import config_of, is_in_text


class AnnotatorStatus(EditRate, frozen=True, kw_only=True):
    id: int
    name: str
    pseudonym: str | None
    flagged: bool = False
    was_flagged: bool = False
    """Now or at any time."""
    judged: bool = False
    """False while there is too little to judge."""
    evidence: str = "Has answered no suggestion yet."
    advice: str = "Wait for more answers."
    expected: tuple[tuple[float, float], ...] = ()
    """The range of a careful person's edit rate in each period of `over_time`; empty with nothing to compare."""
    catch_rate: Estimate = proportion(0, 0, empty_reason="No canary has been answered.")
    median_seconds: float | None = None


class Review(Struct, frozen=True):
    team: EditRate
    annotators: list[AnnotatorStatus]
    anchoring: Anchoring


def review(engine: Engine, project_id: int, report: ReportState) -> Review:
    seen = observations(engine, project_id)
    judgements = judge(seen)
    team, rates = edit_rates(engine, project_id)
    annotators = [
        AnnotatorStatus(
            id=user,
            name=report.names.get(user, f"user {user}"),
            pseudonym=report.pseudonyms.get(user),
            **structs.asdict(rate),
        )
        for user, rate in rates.items()
    ]
    judged = [with_judgement(one, judgements[one.id]) if one.id in judgements else one for one in annotators]
    is_drawn = not all(map(is_in_text, region_controls(config_of(known_project(engine, project_id)))))
    return Review(team, judged, anchoring(seen, judgements, is_drawn=is_drawn))


def advice(people: Review) -> str:
    """What the edits mean for the lead, with names."""
    if flagged := [person.name for person in people.annotators if person.flagged]:
        return (
            f"{listed(flagged)} may be accepting suggestions without reading them. What they accepted is discounted, "
            "and part of it is being rechecked. Look at some of those tasks, then talk to them."
        )
    if any(person.judged for person in people.annotators):
        team = people.team
        return f"Annotators changed {team.edited:,} of {team.suggestions:,} suggestions. Nobody is flagged."
    return edit_advice(people.team)


def with_judgement(person: AnnotatorStatus, judgement: Judgement) -> AnnotatorStatus:
    sizes = [period.edit_rate.n for period in person.over_time]
    runs = [judgement.expected[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]
    return structs.replace(
        person,
        flagged=judgement.flagged,
        was_flagged=bool(judgement.suspect),
        judged=judgement.judged,
        evidence=judgement.evidence,
        advice=judgement.advice,
        expected=tuple(map(band, runs)) if judgement.comparable else (),
        catch_rate=judgement.catch_rate,
        median_seconds=judgement.median_seconds,
    )
