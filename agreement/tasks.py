"""Label Studio's tasks as a study: one item for each content, one vote for each person, one question per control."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import msgspec

from agreement.answers import Answers, Scale
from agreement.coding import Codes, encode, in_order
from agreement.study import Basis, Drawing, Question, Study, Unscored
from agreement.wording import counted
from ls_bridge import exposure, results
from ls_bridge.columns import PREFIX, own_data
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.records import Annotation, ResultItem, Task

Coded = tuple[Codes, Sequence[Any]]

_SCALES: dict[str, Scale] = {
    "choices": "nominal",
    "pairwise": "nominal",
    "rating": "ordinal",
    "number": "interval",
    "taxonomy": "tree",
    "textarea": "edit",
}
_SHAPES = ("rectangle", "ellipse", "polygon", "brush", "keypoint")
_REGION_TAGS = {
    *(f"{kind}labels" for kind in ("", "hypertext", "paragraph", "timeseries", *_SHAPES)),
    *_SHAPES,
    "magicwand",
    "regions",  # CSV and JSON-MIN don't say which shape
}
_SUGGESTED = ("prediction", "prediction-changed")
_EXCERPT = 200


@dataclass(frozen=True)
class _Excerpts(Mapping[int, str]):
    """Each is made when it is asked for, since a report quotes few tasks."""

    data: Mapping[int, dict[str, Any]]
    fields: Sequence[str]

    def __getitem__(self, task: int) -> str:
        data = self.data[task]
        own = (field for field in data if not field.startswith(PREFIX))
        text = results.shown_text(data, self.fields) or results.shown_text(data, own)
        if text.startswith("data:") and ";base64," in text[:_EXCERPT]:
            return ""  # a picture or a sound, spelled out
        words = " ".join(text[: 2 * _EXCERPT].split())
        return words if len(words) <= _EXCERPT else f"{words[:_EXCERPT]}…"

    def __iter__(self) -> Iterator[int]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)


def shared_tasks(tasks: Iterable[Task]) -> list[Task]:
    """For agreement: the tasks that two people or more have answered, themselves or as copies with the same data."""
    return [
        task
        for same in _copies(map(results.with_old_votes, tasks))
        if len({vote.completed_by for _, votes in same for vote in votes}) > 1
        for task, _ in same
    ]


def study_of_tasks(
    title: str,
    config: LabellingConfig,
    tasks: Iterable[Task],
    *,
    name_of: Callable[[int | None], str],
    prelabelled: bool = True,
    task_url: str | None = None,
) -> Study:
    """`prelabelled` says whether the project shows its predictions to annotators."""
    copies = _copies(tasks)
    first = {same[0][0].id: same[0][0] for same in copies}
    ballots: list[Annotation] = []
    ids: list[int] = []
    bases: dict[int, Basis] = {}
    prompted: set[tuple[int, str]] = set()
    ours = (task for same in copies for task, votes in same if task.predictions and len(votes) > 1)
    last_pilot = max((exposure.pilot_round(task) or 0 for task in ours), default=0)
    for same in copies:
        item, votes = same[0][0].id, [(task, vote) for task, own in same for vote in own]
        ballots += sorted([vote for _, vote in votes], key=attrgetter("updated_at", "id"))
        ids += [item] * len(votes)
        unasked = [(task, vote) for task, vote in votes if not (task.predictions and _is_prompted(task, vote))]
        is_recheck = len(unasked) < len(votes)
        if is_recheck and len(unasked) > 1:
            prompted |= {(item, name_of(vote.completed_by)) for task, vote in votes if _is_prompted(task, vote)}
            votes, is_recheck = unasked, False
        bases[item] = _basis(votes, last_pilot, prelabelled=prelabelled, is_recheck=is_recheck)
    names = [name_of(vote.completed_by) for vote in ballots]
    items, people = encode(ids), encode(names)
    questions: list[Question] = []
    drawings, unscored, taken = _drawings(config, first, ids, names, ballots)
    entries = _entries(ballots, [control.name for control in config.controls if control.name not in taken])
    for control in (control for control in config.controls if control.name not in taken):
        if reason := why_unscored(control):
            unscored.append(Unscored(control.name, reason))
            continue
        given = _answers(entries[control.name], control, len(ballots))
        blank = 0 if control.conditional else given.count(None)
        notes = (f"Left out: {counted(blank, 'annotation')} with no answer to this control.",) if blank else ()
        questions.append(_question(control, items, people, given, notes))
    merged = sum(len({task.id for task, _ in same}) - 1 for same in copies if len(same) > 1)
    return Study(
        title,
        tuple(questions),
        tuple(unscored),
        notes=(f"Joined to another task with the same data: {counted(merged, 'task')}.",) if merged else (),
        excerpts=_Excerpts({item: task.data for item, task in first.items()}, config.fields),
        bases=bases,
        prompted=frozenset(prompted),
        task_url=task_url,
        drawings=tuple(drawings),
    )


def _copies(tasks: Iterable[Task]) -> list[list[tuple[Task, list[Annotation]]]]:
    """The answered tasks, by id, with their votes. Those with the same data are in one group."""
    copies: dict[bytes, list[tuple[Task, list[Annotation]]]] = {}
    for task in sorted(tasks, key=attrgetter("id")):
        if task.annotations and (votes := results.votes(task)):
            copies.setdefault(_content(task), []).append((task, votes))
    return list(copies.values())


def _entries(ballots: Sequence[Annotation], controls: Sequence[str]) -> dict[str, dict[int, ResultItem]]:
    """For each control, each ballot's first result item. One pass serves all, however many controls there are."""
    found: dict[str, dict[int, ResultItem]] = {name: {} for name in controls}
    for place, ballot in enumerate(ballots if found else ()):
        for item in reversed(ballot.items):
            if isinstance(name := item.get("from_name"), str) and name in found:
                found[name][place] = item
    return found


def _answers(entries: Mapping[int, ResultItem], control: Control, ballots: int) -> list[results.Answer | None]:
    given = [results.answer([], control)] * ballots
    read: dict[int, results.Answer | None] = {}
    for place, item in entries.items():
        # The readers of exports let equal choices share one value, which is then read once.
        if (key := id(item.get("value"))) not in read:
            read[key] = results.answer([item], control)
        given[place] = read[key]
    return given


def _question(control: Control, items: Coded, people: Coded, given: Sequence[Any], notes: tuple[str, ...]) -> Question:
    answers = Answers.from_codes(items, people, encode(given), scale=scale_of(control), order=order_of(control, given))
    return Question(control.name, answers, {choice.label: choice.caption for choice in control.choices}, notes)


def _drawings(
    config: LabellingConfig,
    tasks: dict[int, Task],
    ids: Sequence[int],
    names: Sequence[str],
    votes: Sequence[Annotation],
) -> tuple[list[Drawing], list[Unscored], set[str]]:
    """The controls that draw regions, with the questions about those; and the names of all controls dealt with."""
    controls = region_controls(config)
    if not controls:
        return [], [], set()
    from agreement import task_regions

    ballots = list(map(task_regions.Ballot, (tasks[number] for number in ids), names, votes))
    found, unscored = task_regions.drawings(controls, ballots)
    taken, drawings = {control.name for control in controls}, []
    for drawing, marks in found:
        details = []
        for control in (control for control in config.controls if control.per_region and control.tag in _SCALES):
            given = [results.answer(mark.items, control) for mark in marks]
            if any(given) or 0 in given:
                note = f"This is asked about each region of “{drawing.name}”, so a task here is one matched object."
                people = encode([mark.annotator for mark in marks])
                details.append(_question(control, encode(range(len(marks))), people, given, (note,)))
                taken.add(control.name)
        drawings.append(replace(drawing, details=tuple(details)))
    return drawings, unscored, taken


def region_controls(config: LabellingConfig) -> list[Control]:
    """The controls that draw regions which can be matched."""
    video = {control.to_name for control in config.controls if control.tag.startswith("video")}
    return [control for control in config.controls if control.tag in _REGION_TAGS and control.to_name not in video]


def _content(task: Task) -> bytes:
    data = own_data(task)
    return msgspec.json.encode(
        data if any(value not in ("", None) for value in data.values()) else task.id, order="sorted"
    )


def _is_prompted(task: Task, vote: Annotation) -> bool:
    return exposure.is_recheck(exposure.row_served(task, vote))


def _basis(votes: Sequence[tuple[Task, Annotation]], last_pilot: int, *, prelabelled: bool, is_recheck: bool) -> Basis:
    # `origin` outlives a deleted prediction, and is there in exports that list predictions by id only.
    if any(item.get("origin") in _SUGGESTED for _, vote in votes for item in vote.items) or any(
        _had_suggestion(task, vote, prelabelled=prelabelled) for task, vote in votes if task.predictions
    ):
        return "recheck" if is_recheck else "assisted"
    if not any(task.predictions for task, _ in votes):
        return "blind"
    if all(exposure.served_blind(task) for task, _ in votes):
        return "audit"
    if pilot := max(exposure.pilot_round(task) or 0 for task, _ in votes):
        return "pilot" if pilot == last_pilot else "earlier_pilot"
    return "recheck" if is_recheck else "blind"


def _had_suggestion(task: Task, vote: Annotation, *, prelabelled: bool) -> bool:
    if exposure.suggestion_seen(task, vote):
        return True
    # Where our blank row is the one served, other versions' predictions stay off screen.
    served = exposure.row_served(task, vote)
    offered = prelabelled and (served is None or bool(served.items))
    return offered and any(row.items and row.created_at <= vote.created_at for row in task.predictions)


def why_unscored(control: Control) -> str | None:
    if control.tag not in _SCALES:
        return f"There is no measure of agreement for <{control.tag}> here."
    if control.per_region:
        return "It is asked for each region or image, and no answer to it is tied to a region that is scored."
    return None


def scale_of(control: Control) -> Scale:
    if control.tag == "choices" and (control.nested or control.multiple):
        return "tree" if control.nested else "masi"
    return _SCALES[control.tag]


def order_of(control: Control, given: Sequence[Any]) -> list[Any] | None:
    """The config's labels, then any that it has since lost."""
    if control.max_rating:
        possible: list[Any] = [float(stars) for stars in range(1, control.max_rating + 1)]
    elif control.tag == "pairwise":
        possible = ["left", "right"]
    elif control.is_single_choice and control.labels:
        possible = list(control.labels)
    else:
        return None
    return [*possible, *in_order(set(given) - {None, *possible})]
