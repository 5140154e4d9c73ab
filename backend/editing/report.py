"""The report of `labelproof edits`: edit rates, controls, times and flags, from exports alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from msgspec import Struct, structs

from agreement import Estimate, proportion
from agreement.edits import Counts
from agreement.edits.counts import total
from agreement.edits.screen import QUESTIONS
from agreement.files.exports import config_for
from agreement.wording import counted, listed
from backend.editing.exported import Answer, Answered, Omission, Person, answered_in
from backend.editing.rates import EditRate, summarise
from backend.oversight.flag import Judgement, judge
from backend.oversight.observations import Observation
from ls_bridge.config import LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.exports import UNKNOWN_TIME, Export
from ls_bridge.exposure import VERSION
from ls_bridge.regions import has_place

_EXPORT_IN_FULL = (
    "To export the predictions too, POST "
    '{"serialization_options": {"predictions": {"only_id": false}}} to /api/projects/N/exports/, '
    "and GET /api/projects/N/exports/ID/download with the id from the reply."
)
_LEFT_OUT = {
    Omission.CANARY: "on canaries, whose suggestion was wrong on purpose.",
    Omission.BULK: "made from predictions in bulk, with nobody looking.",
    Omission.UNTOLD: "begun from a prediction that the file lacks, with no trace of it left. The rate may be too low.",
    Omission.UNLINKED: "on tasks with a prediction, but with no sign of having been pre-filled from it.",
    Omission.UNFIT: "begun from a prediction that answers no known control. If it should count, give --config.",
}


class ControlEdits(Struct, frozen=True, kw_only=True):
    name: str
    suggestions: int
    edit_rate: Estimate
    counts: Counts


class Seconds(Struct, frozen=True, kw_only=True):
    """Medians of the time on a task, where it was recorded."""

    all: float | None
    accepted: float | None
    edited: float | None


class Figures(EditRate, frozen=True, kw_only=True):
    approximate: int
    """How many of the suggestions are not in the file, so that the editor's marks stand in for a comparison."""
    controls: list[ControlEdits]
    seconds: Seconds


class AnnotatorEdits(Figures, frozen=True, kw_only=True):
    id: int | None
    name: str
    flagged: bool
    judged: bool
    evidence: str
    advice: str


class EditReport(Struct, frozen=True, kw_only=True):
    title: str
    team: Figures
    annotators: list[AnnotatorEdits]
    notes: list[str]


def edit_report(title: str, exports: Mapping[str, Export], given: LabellingConfig | None) -> EditReport:
    config, unfit = config_for(title, (task for export in exports.values() for task in export.tasks), given)
    found = answered_in(exports, config)
    if not found.answers and found.left_out[Omission.UNTOLD]:
        raise InputError(f"{title}: It lists predictions by id only, so edits can't be told. {_EXPORT_IN_FULL}")
    by_person: dict[Person, list[Answer]] = {person: [] for person in found.people}
    for answer in found.answers:
        by_person[answer.person].append(answer)
    judgements = judge(_observations(found))
    return EditReport(
        title=title,
        team=Figures(**_figures(found.answers)),
        annotators=[
            AnnotatorEdits(id=person.id, name=person.name, **_figures(own), **_flag(judgements.get(place), own))
            for place, (person, own) in enumerate(by_person.items())
        ],
        notes=[*_notes(found, config, guessed=given is None), *unfit],
    )


def _figures(answers: Sequence[Answer]) -> dict[str, Any]:
    rate = summarise([(answer.annotation.created_at.timestamp(), answer.edits.edited) for answer in answers])
    if answers and answers[0].annotation.created_at == UNKNOWN_TIME:
        rate = structs.replace(rate, over_time=())
    by_control: dict[str, list[Counts]] = defaultdict(list)
    times: dict[bool, list[float]] = {False: [], True: []}
    for answer in answers:
        for name, counts in answer.edits.controls.items():
            by_control[name].append(counts)
        if seconds := _seconds(answer):
            times[answer.edits.edited].append(seconds)
    return structs.asdict(rate) | {
        "approximate": sum(answer.suggestion is None for answer in answers),
        "controls": [_control(name, by_control[name]) for name in sorted(by_control)],
        "seconds": Seconds(
            all=_median(times[False] + times[True]), accepted=_median(times[False]), edited=_median(times[True])
        ),
    }


def _control(name: str, counts: Sequence[Counts]) -> ControlEdits:
    rate = proportion(sum(each.edited for each in counts), len(counts), empty_reason="Nothing was suggested for it.")
    return ControlEdits(name=name, suggestions=len(counts), edit_rate=rate, counts=total(counts))


def _seconds(answer: Answer) -> float | None:
    seconds = answer.annotation.lead_time
    return seconds if seconds and seconds > 0 else None


def _median(values: Sequence[float]) -> float | None:
    return median(values) if values else None


def _observations(found: Answered) -> list[Observation]:
    places = {person: place for place, person in enumerate(found.people)}
    # Deleting leaves no mark, so where marks are all there is, someone who only deletes would seem to stamp.
    in_parts = _deletions_can_hide(found.answers)
    models: dict[str | None, int] = {}
    observations = []
    for order, answer in enumerate(found.answers):
        row, time = answer.suggestion, answer.annotation.created_at
        if row is None and in_parts:
            continue
        # Our own scores are places in the queue.
        score = row.score if row and row.model_version != VERSION else None
        observations.append(
            Observation(
                annotator=places[answer.person],
                task=answer.task,
                time=order if time == UNKNOWN_TIME else time.timestamp(),
                differs=answer.edits.edited,
                confidence=score if score and 0 < score <= 1 else None,
                model=models.setdefault(row.model_version, len(models)) if row else None,
                seconds=_seconds(answer),
            )
        )
    return observations


def _deletions_can_hide(answers: Sequence[Answer]) -> bool:
    """Whether the suggestions that the file lacks held regions, of which some can go while the rest stay."""
    values = (item.get("value") for answer in answers if answer.suggestion is None for item in answer.annotation.items)
    return any(isinstance(value, dict) and has_place(value) for value in values)


def _flag(judgement: Judgement | None, answers: Sequence[Answer]) -> dict[str, Any]:
    if judgement:
        return {field: getattr(judgement, field) for field in ("flagged", "judged", "evidence", "advice")}
    evidence, advice = (
        ("The file does not show which regions they deleted.", "Export the predictions too.")
        if answers
        else ("Has answered no suggestion.", "Nothing to do.")
    )
    return {"flagged": False, "judged": False, "evidence": evidence, "advice": advice}


def _notes(found: Answered, config: LabellingConfig, *, guessed: bool) -> Iterator[str]:
    if not found.answers:
        yield "No annotation began from a suggestion, so there is no edit rate."
    if rough := sum(answer.suggestion is None for answer in found.answers):
        missed = (
            "They don't show a deleted region, so the true rate may be much higher, and they are not used for the flag."
            if _deletions_can_hide(found.answers)
            else "They count a change that was undone, and miss an answer that was cleared."
        )
        yield (
            f"Approximate: the file lacks the suggestion of {counted(rough, 'annotation')}, "
            f"so edits there are told from the editor's marks. {missed}"
        )
    for omission, reason in _LEFT_OUT.items():
        if count := found.left_out[omission]:
            yield f"Left out: {counted(count, 'annotation')} {reason}"
    if rough or found.left_out[Omission.UNTOLD]:
        yield _EXPORT_IN_FULL
    if guessed and (unused := _never_answered(found.answers, config)):
        yield f"Not counted, because no annotation answers them: {listed(unused)}. If they were shown, give --config."
    if guessed and (dropped := _maybe_hidden(found.answers, config)):
        yield (
            f"Suggestions for {listed(dropped)} are missing from some answers, which counts as an edit. "
            "If such a control is shown only at times (visibleWhen), give --config."
        )
    if found.by_file:
        yield "Each file is taken as one annotator, since they hold the same user."


def _never_answered(answers: Sequence[Answer], config: LabellingConfig) -> list[str]:
    items = (item for answer in answers if answer.suggestion for item in answer.suggestion.items)
    names = {name for item in items if isinstance(name := item.get("from_name"), str)}
    return [repr(name) for name in sorted(names - {control.name for control in config.controls})]


def _maybe_hidden(answers: Sequence[Answer], config: LabellingConfig) -> list[str]:
    """Questions whose suggestion vanished while another was accepted."""
    questions = {control.name for control in config.controls if control.tag in QUESTIONS}
    names = {
        name
        for answer in answers
        if answer.edits.edited and any(not counts.edited for counts in answer.edits.controls.values())
        for name, counts in answer.edits.controls.items()
        if name in questions and counts == Counts(deleted=counts.deleted)
    }
    return list(map(repr, sorted(names)))
