"""Controls that are answered by picking options: choices, taxonomies and ratings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from active_learning.calibration import Probabilities
from active_learning.classifier import fit
from active_learning.examples import Examples, settle, settle_ticks
from active_learning.features import Features
from active_learning.heads import Head
from active_learning.heads.any_of import AnyOf, fit_any_of
from active_learning.heads.on_scale import OnScale, fit_on_scale
from active_learning.heads.one_of import OneOf
from active_learning.heads.parts import Pick, beats_guessing
from active_learning.pool import most_scored_among
from active_learning.text import label_as_text
from agreement.task_votes import labels_named
from backend.kinds.base import Given, Guess, Lesson, OfControl, Value
from ls_bridge.config import Choice
from ls_bridge.records import ResultItem
from ls_bridge.results import answer, chosen_label, result_item

Places = tuple[int, ...]

_SMALLEST_RECORDED = 0.0005
_NEARLY_ALL = 0.95
_FEWEST_RATINGS = 10


class _Picking(OfControl, ABC):
    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _value(self, places: Sequence[int]) -> Value: ...

    def suggest(self, head: Head, features: Features) -> list[Guess]:
        fitted, labels = head.fitted, [self.labels[place] for place in head.places]
        assert isinstance(fitted, OneOf | AnyOf | OnScale)

        def guess(shares: Probabilities, pick: Pick) -> Guess:
            value = self._value([head.places[option] for option in pick.options])
            items = [result_item(self.control, value, "")] if pick.options else []
            likely = np.flatnonzero(shares >= _SMALLEST_RECORDED)
            rounded = shares[likely].astype(float).round(4).tolist()
            recorded = dict(zip(map(labels.__getitem__, likely.tolist()), rounded, strict=True))
            return Guess(items, pick.chance * head.share, recorded)

        def spoil(shares: Probabilities) -> Guess | None:
            return guess(shares, fault) if (fault := fitted.fault(shares)) else None

        return [
            replace(guess(shares, fitted.pick(shares)), spoil=partial(spoil, shares))
            for shares in fitted.probabilities(features)
        ]


class Choosing(_Picking):
    """Choices and taxonomies, flat or nested. An option is a path from the top.

    Many that allow several ticks are in fact answered with one, and are then learnt as a single choice.
    """

    @cached_property
    def paths(self) -> tuple[tuple[Choice, ...], ...]:
        unclear = labels_named(self.control, self.unclear)
        return tuple(path for path in self.control.paths if unclear.isdisjoint(step.label for step in path))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(" > ".join(step.label for step in path) for path in self.paths)

    @property
    def names(self) -> list[str]:
        return [label_as_text(", ".join(step.caption for step in path), path[-1].hint) for path in self.paths]

    @property
    def obstacle(self) -> str | None:
        fewest = 1 if self.control.multiple else 2
        return "the labelling config lists fewer than two choices" if len(self._leaves) < fewest else None

    def read(self, items: Sequence[ResultItem]) -> Places | None:
        given: list[str | tuple[str, ...]] | None
        if self.control.is_single_choice:
            label = chosen_label(items, self.control)
            given = None if label is None else [label]
        else:
            ticked = answer(items, replace(self.control, conditional=False))
            given = [*ticked] if isinstance(ticked, frozenset) else None
        if given is None:
            return None
        places = [self._places.get(tick if isinstance(tick, tuple) else (tick,), -1) for tick in given]
        return None if -1 in places else tuple(sorted(places))

    def learn(self, lesson: Lesson) -> Head | None:
        # A branch is offered only once someone has answered with the branch itself.
        places = sorted(self._leaves.union(*(given.answer for given in lesson.answers)))
        column = {place: number for number, place in enumerate(places)}
        answers = [given._replace(answer=[column[place] for place in given.answer]) for given in lesson.answers]
        names, typical = lesson.names[np.array(places)], lesson.pool.structure()
        most_scored = most_scored_among(len(places))
        single = [given for given in answers if len(given.answer) == 1]
        if len(places) > 1 and len(single) >= _NEARLY_ALL * len(answers):
            examples = single_examples(replace(lesson, answers=single), len(places))[1]
            if _is_too_early(lesson, examples, typical):
                return None
            classifier = fit(names, examples, pool=typical, weak=lesson.weak)
            return Head(OneOf(classifier), places, (len(single) + 1) / (len(answers) + 1), most_scored=most_scored)
        if not answers:
            return None
        contents, _, ticks, weights = zip(*answers, strict=True)
        items, targets, weight = settle_ticks(contents, ticks, weights, len(places))
        ticked = Examples(lesson.pool.features(items), targets, weight)
        if _is_too_early(lesson, ticked, typical):
            return None
        return Head(fit_any_of(names, ticked, typical), places, most_scored=most_scored)

    def _value(self, places: Sequence[int]) -> Value:
        paths = [[step.label for step in self.paths[place]] for place in places]
        is_flat = self.control.tag == "choices" and not self.control.nested
        return {self.control.tag: [path[-1] for path in paths] if is_flat else paths}

    @cached_property
    def _places(self) -> dict[tuple[str, ...], int]:
        return {tuple(step.label for step in path): place for place, path in enumerate(self.paths)}

    @cached_property
    def _leaves(self) -> frozenset[int]:
        branches = {path[:-1] for path in self.paths}
        return frozenset(place for place, path in enumerate(self.paths) if path not in branches)


class Rating(_Picking):
    """Stars have no names to start from, so the first few are given unaided."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(str(stars + 1) for stars in range(self.control.max_rating or 0))

    @property
    def names(self) -> list[str]:
        return []

    @property
    def obstacle(self) -> str | None:
        return "its maxRating is not a number from 2 to 999" if len(self.labels) < 2 else None

    def read(self, items: Sequence[ResultItem]) -> Places | None:
        stars = answer(items, self.control)
        return (int(stars) - 1,) if isinstance(stars, float) and stars in range(1, len(self.labels) + 1) else None

    def learn(self, lesson: Lesson) -> Head | None:
        _, examples = single_examples(lesson, len(self.labels))
        typical = lesson.pool.structure()
        if len(examples) < _FEWEST_RATINGS or _is_too_early(lesson, examples, typical):
            return None
        return Head(fit_on_scale(examples, typical), list(range(len(self.labels))))

    def _value(self, places: Sequence[int]) -> Value:
        return {"rating": places[0] + 1 if places else 0}


def _is_too_early(lesson: Lesson, examples: Examples, typical: Features) -> bool:
    """No name describes an image, so only answers can teach, and a guess on screen would sway people for nothing."""
    return not lesson.names.vectors.shape[1] and not beats_guessing(examples, typical)


def single_examples(lesson: Lesson, size: int) -> tuple[list[int], Examples]:
    """The contents and their consensus, from answers of one option each."""
    answers: Sequence[Given] = lesson.answers
    contents, targets, weights = settle(
        [given.content for given in answers],
        [given.annotator for given in answers],
        [given.answer[0] for given in answers],
        [given.weight for given in answers],
        size,
    )
    return contents, Examples(lesson.pool.features(contents), targets, weights)
