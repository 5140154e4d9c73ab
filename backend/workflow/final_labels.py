"""One final answer for each task: the verdict, or else what the votes come to."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, select

from agreement.answers import ORDERED, Answers
from agreement.task_votes import holds, labels_named, likeness, match_regions, plain_items, whole_task_controls
from agreement.tasks import region_controls, scale_of
from agreement.voting import consensus
from backend.store.mirror import Mirror
from backend.store.rows import Role
from backend.store.schema import answers, tasks
from backend.store.votes import IS_STAMPED, Ballot, ballots, counts
from ls_bridge import regions, results
from ls_bridge.config import Control
from ls_bridge.records import Annotation, ResultItem
from ls_bridge.results import Answer
from ls_bridge.sync import PAGE_SIZE

_TIE_CONFIDENCE = 0.5
_DISCOUNTED_CONFIDENCE = 0.5
"""A factor."""
_FEWEST_SHARED = 20
"""With fewer tasks that several people answered, nothing can be learnt about whom to trust."""


class Source(StrEnum):
    VERDICT = "verdict"
    CONSENSUS = "consensus"
    SINGLE = "single"
    MODEL = "model-labelled"


class Status(StrEnum):
    """From best to worst. A task has the worst of its controls'."""

    OK = "ok"
    DISCOUNTED = "discounted"
    DISPUTED = "disputed"
    TIE = "tie"
    UNCLEAR = "unclear"


_RANK = {status: rank for rank, status in enumerate(Status)}


class FinalAnswer(NamedTuple):
    value: Answer | list[dict[str, Any]]
    """For regions, and controls that we can't score, the `value` of each result item."""
    items: list[ResultItem]
    confidence: float
    status: Status = Status.OK


@dataclass(frozen=True, slots=True)
class FinalLabel:
    ballot: Ballot
    answers: dict[str, FinalAnswer]
    """By control. Empty where no answer counts."""
    source: Source
    rests_on: Sequence[Annotation]
    """The verdict, or the votes that had a say."""

    @property
    def confidence(self) -> float:
        return min(answer.confidence for answer in self.answers.values())

    @property
    def status(self) -> Status:
        return max((answer.status for answer in self.answers.values()), key=_RANK.__getitem__)


def final_labels(mirror: Mirror, unclear_label: str, *conditions: ColumnElement[bool]) -> Iterator[FinalLabel]:
    """For each task that meets conditions on the `tasks` table, by id. Only a page of tasks is in memory at once."""
    settler = _Settler(mirror, unclear_label)
    stream = ballots(mirror, *conditions)
    while page := list(islice(stream, PAGE_SIZE)):
        yield from settler.settle(page)


class _Settler:
    def __init__(self, mirror: Mirror, unclear_label: str) -> None:
        self._config = config = mirror.rows.config
        # A question that depends on another's answer comes after it.
        self._questions = sorted(whole_task_controls(config), key=lambda control: control.conditional)
        self._others = [control for control in config.controls if control not in self._questions]
        self._drawn = {control.name for control in region_controls(config)}
        self._unclear = {control.name: labels_named(control, unclear_label) for control in config.controls}
        self._modelled = {one.name: _modelled(mirror, one) for one in self._questions if scale_of(one) == "nominal"}

    def settle(self, page: Sequence[Ballot]) -> Iterator[FinalLabel]:
        voices = [_voices(ballot) for ballot in page]
        fused = self._fused(page, voices) if self._drawn else {}
        for ballot, votes in zip(page, voices, strict=True):
            found = self._answers(ballot.task.id, votes, fused.get(ballot.task.id, {})) if votes else {}
            is_discounted = not ballot.verdict and any(ballot.weights[vote.id] < 1 for vote in votes)
            for name, answer in found.items():
                if self._is_unclear(name, answer):
                    found[name] = answer._replace(confidence=0.0, status=Status.UNCLEAR)
                elif ballot.verdict:
                    found[name] = answer._replace(confidence=1.0, status=Status.OK)
                elif is_discounted:
                    status = Status.DISCOUNTED if answer.status is Status.OK else answer.status
                    found[name] = answer._replace(confidence=answer.confidence * _DISCOUNTED_CONFIDENCE, status=status)
            source = Source.VERDICT if ballot.verdict else Source.CONSENSUS if len(votes) > 1 else Source.SINGLE
            if ballot.verdict and (passed_over := self._passed_over(ballot, found)):
                if not found:
                    yield from self.settle([replace(ballot, verdict=None)])
                    continue
                found |= passed_over
            yield FinalLabel(ballot, found, source, votes)

    def _passed_over(self, ballot: Ballot, found: Mapping[str, FinalAnswer]) -> dict[str, FinalAnswer]:
        """What the votes say on questions that the verdict leaves blank, where no voter did."""
        blank = [one for one in self._questions if one.name not in found and not one.conditional]
        votes = ballot.task.annotations
        names = [one.name for one in blank if all(results.answer(vote.items, one) is not None for vote in votes)]
        if not (names and votes):
            return {}
        [voted] = self.settle([replace(ballot, verdict=None)])
        return {name: voted.answers[name] for name in names}

    def _answers(
        self, task: int, votes: Sequence[Annotation], fused: Mapping[str, FinalAnswer]
    ) -> dict[str, FinalAnswer]:
        found: dict[str, FinalAnswer] = {}
        winners = votes
        for control in self._questions:
            asked = winners if control.conditional else votes
            given = [(vote, one) for vote in asked if (one := results.answer(vote.items, control)) is not None]
            if given:
                found[control.name] = final = _settled(control, given, self._modelled.get(control.name, {}).get(task))
                if control.tag == "choices":
                    ids = {vote.id for vote, one in given if one != final.value}
                    winners = [vote for vote in winners if vote.id not in ids] or winners
        if self._others:
            found |= self._other_answers(votes, fused)
        return found

    def _other_answers(self, votes: Sequence[Annotation], fused: Mapping[str, FinalAnswer]) -> dict[str, FinalAnswer]:
        """What can't be merged is taken whole from one vote: the commonest, or else the latest."""
        # Answers about regions travel with their fused regions, and links between regions can't.
        names = [one.name for one in self._others if not (fused and (one.name in self._drawn or one.per_region))]
        own = [
            [item for item in vote.items if item.get("from_name") in (*names, *[None] * (not fused))] for vote in votes
        ]
        keys = [msgspec.json.encode([item.get("value") for item in items], order="sorted") for items in own]
        tally = Counter(keys)
        best = max(range(len(votes)), key=lambda place: (tally[keys[place]], place))
        confidence, status = _by_share(tally, keys[best])
        found = dict(fused)
        for name in names:
            items = plain_items([item for item in own[best] if item.get("from_name") == name])
            if items or name in self._drawn:
                found[name] = FinalAnswer([item.get("value", {}) for item in items], items, confidence, status)
        links = [item for item in own[best] if item.get("from_name") is None]
        if links and found:
            next(iter(found.values())).items.extend(links)
        return found

    def _fused(
        self, page: Sequence[Ballot], voices: Sequence[Sequence[Annotation]]
    ) -> dict[int, dict[str, FinalAnswer]]:
        shared = {
            ballot.task.id: msgspec.structs.replace(ballot.task, annotations=tuple(votes))
            for ballot, votes in zip(page, voices, strict=True)
            if len(votes) > 1
        }
        found: dict[int, dict[str, FinalAnswer]] = defaultdict(dict)
        for matched in match_regions(self._config, list(shared.values())):
            name = matched.drawing.name
            for task, result in matched.results().items():
                split, items = matched.splits[task], [_renamed(item, name) for item in result]
                people = len(shared[task].annotations)
                confidence = _share(1 + split.agreement * (people - 1), people)
                status = Status.OK if split.agreement == 1 else Status.DISPUTED
                if split.is_tied:
                    confidence, status = min(confidence, _TIE_CONFIDENCE), Status.TIE
                own = [item["value"] for item in items if item.get("from_name") == name]
                found[task][name] = FinalAnswer(own, items, confidence, status)
                for other in {item.get("from_name") for item in items} - {name, None}:
                    about = [item["value"] for item in items if item.get("from_name") == other]
                    earlier: Any = found[task][other].value if other in found[task] else []
                    found[task][str(other)] = FinalAnswer([*earlier, *about], [], confidence, status)
        return found

    def _is_unclear(self, name: str, answer: FinalAnswer) -> bool:
        if not (labels := self._unclear.get(name)):
            return False
        if isinstance(answer.value, list):
            return any(isinstance(one, dict) and regions.label({"value": one}) in labels for one in answer.value)
        return holds(answer.value, labels)


def _voices(ballot: Ballot) -> Sequence[Annotation]:
    """A discounted vote has a say only where there is no other."""
    if ballot.verdict:
        return [ballot.verdict]
    return [vote for vote in ballot.task.annotations if ballot.weights[vote.id] >= 1] or ballot.task.annotations


def _modelled(mirror: Mirror, control: Control) -> dict[int, tuple[Answer, float]]:
    """By task, the label and confidence from a model of whom to trust. Discounted votes stay out of it."""
    rows: list[tuple[Any, ...]]
    if control == mirror.rows.main_control:
        query = select(answers.c.task, answers.c.annotator, answers.c.label)
        with mirror.engine.connect() as connection:
            found = connection.execute(query.where(counts(mirror.project), answers.c.role == Role.VOTE, ~IS_STAMPED))
            names: dict[str, str] = {}
            rows = [(task, who or 0, names.setdefault(label, label)) for task, who, label in found if label]
    else:
        rows = [
            (ballot.task.id, vote.completed_by or 0, label)
            for ballot in ballots(mirror, tasks.c.answered_by > 1)
            for vote in ballot.task.annotations
            if ballot.weights[vote.id] >= 1 and (label := results.answer(vote.items, control)) is not None
        ]
    if not rows:
        return {}
    table = Answers.from_columns(*([row[part] for row in rows] for part in range(3)))
    del rows
    if (table.size > 1).sum() < _FEWEST_SHARED:
        return {}
    result = consensus(table)
    return dict(zip(result.items, zip(result.labels, result.confidence.tolist(), strict=True), strict=True))


def _settled(
    control: Control, given: Sequence[tuple[Annotation, Answer]], modelled: tuple[Answer, float] | None
) -> FinalAnswer:
    values = [value for _, value in given]
    tally = Counter(values)
    is_median = len(tally) > 1 and scale_of(control) in ORDERED
    if modelled and modelled[0] in tally:
        value = modelled[0]
    elif is_median:
        value = sorted(values)[(len(values) - 1) // 2]
    else:
        near = likeness(control, tuple(values))
        value = values[max(range(len(values)), key=lambda place: (round(near[place], 9), place))]
    confidence, status = _by_share(tally, value)
    if modelled and status is not Status.TIE:
        # Where the model favours a label that nobody gave, the one that was given has at most the chance left over.
        confidence = modelled[1] if modelled[0] == value else min(1 - modelled[1], modelled[1])
    vote = given[values.index(value)][0]
    items = plain_items([item for item in vote.items if item.get("from_name") == control.name])
    if is_median and control.tag == "number":
        value = statistics.median(float(one) for one in values if isinstance(one, float))
        items = [items[0] | {"value": {"number": value}}]
    return FinalAnswer(value, items, confidence, status)


def _by_share(tally: Mapping[Any, int], chosen: object) -> tuple[float, Status]:
    """A choice that has no more votes than another is a tie, whatever a model makes of it."""
    confidence = _share(tally[chosen], sum(tally.values()))
    if len(tally) == 1:
        return confidence, Status.OK
    is_ahead = all(count < tally[chosen] for value, count in tally.items() if value != chosen)
    return (confidence, Status.DISPUTED) if is_ahead else (min(confidence, _TIE_CONFIDENCE), Status.TIE)


def _share(votes: float, people: int) -> float:
    """Drawn toward a half, since a few people who agree can all be wrong."""
    return (votes + 0.5) / (people + 1)


def _renamed(item: ResultItem, control: str) -> ResultItem:
    """Each control's fused regions are numbered from 0."""
    return item | {key: f"{control}-{item[key]}" for key in ("id", "parentID") if key in item}
