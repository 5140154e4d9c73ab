"""One project's learning: retraining on its answers, and using the model."""

import time
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache, partial
from statistics import fmean
from typing import NamedTuple, Protocol

import msgspec

from active_learning.examples import Examples
from active_learning.heads import Heads
from active_learning.lanes import latest_then_steady, steady_draw
from active_learning.pool import STRUCTURE_SAMPLE, Pool, retrain_after
from active_learning.text import Encoder
from backend.chores import MANY_ANSWERS, Chore, turn_to_fit
from backend.kinds.base import Given, Kind, Lesson
from backend.kinds.options import single_examples
from backend.learning.encoding import Encoding
from backend.learning.question import Question
from backend.learning.suggest import Proposal, propose
from backend.settings import ProjectSettings
from backend.store import models
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.projects import load_project
from backend.store.votes import Vote, training_votes

_GROWTH_WHILE_ENCODING = 4
_GROWTH_ONCE_ENCODED = 1.25
_PAUSE_SECONDS = 60
_RECENT_ANSWERS = 50
_REST_FACTOR = 4
_MOST_LEARNT = 50_000
_MOST_LEARNT_BYTES = 60_000_000
_ALWAYS_LEARNT = 2000
_ITEMS_WEIGHED = 100
_SHARE_OF_LATEST = 0.2


class Tutor(Protocol):
    """Machine labels for the single-choice control."""

    @property
    def edition(self) -> int:
        """Changes when there is enough news for a new model."""

    @property
    def for_people(self) -> Collection[int]:
        """The contents that people should see first."""

    def examples(self, pool: Pool, answers: dict[int, str]) -> Examples | None:
        """`answers` are people's labels by content."""


class _Trained(NamedTuple):
    heads: Heads
    votes: set[Vote]
    encoded: int
    edition: int
    labelled: int
    """How many tasks it learnt from."""


class Learner(Encoding):
    """All that it holds is a cache of the store, so it can be dropped at any time."""

    def __init__(
        self,
        mirror: Mirror,
        question: Question,
        settings: ProjectSettings,
        encoder: Encoder,
        encoder_key: str,
        tutor: Tutor | None = None,
    ) -> None:
        super().__init__(mirror, question, encoder, encoder_key)
        self._settings, self._encoder_key, self._tutor = settings, encoder_key, tutor
        self._names = {kind.control.name: question.names(encoder, kind) for kind in question.kinds}
        self.pool = Pool(
            self._names[(question.single or question.kinds[0]).control.name],
            uncertainty=settings.uncertainty,
            random_share=settings.random_share,
            audit_share=settings.audit_share,
            items=self.items,
        )
        self._answers_in = lru_cache(maxsize=2**16)(self._read_answers)
        self._encoded_when_trained = self._edition = 0
        self._model: Model | None = None
        self._learnt: set[Vote] = set()
        self._seen: set[Vote] = set()
        self._seen_at = time.monotonic()
        self._seen_under: object = None
        self._training = Chore[_Trained | None](_REST_FACTOR)
        self._is_asked = False

    @classmethod
    def untaught(cls, question: Question, encoder: Encoder) -> Model:
        """A model from the options' names alone."""
        heads = {}
        for kind in question.kinds:
            if kind.names and question.is_text:
                names = question.names(encoder, kind)
                pool = Pool(names, uncertainty="margin", random_share=0, audit_share=0)
                heads[kind.control.name] = kind.learn(Lesson(pool, names, []))
        return Model(0, Heads({name: head for name, head in heads.items() if head}))

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that the single-choice control may be given."""
        return self.question.single.labels if self.question.single else ()

    @property
    def is_training(self) -> bool:
        """Whether a later call of `current_model` may give a model that is now on its way."""
        return self._training.is_under_way or self._is_asked

    @property
    def answers_learnt(self) -> int:
        return len(self._learnt)

    @property
    def for_people(self) -> Collection[int]:
        """The contents that people should see first."""
        return self._tutor.for_people if self._tutor else ()

    def proposals(self, model: Model, contents: Sequence[int]) -> list[Proposal]:
        """One for each of these encoded contents."""
        return propose(self.question, model.heads, self.pool.features(contents))

    def most_useful(
        self, model: Model, contents: Sequence[int], in_random_lane: Sequence[bool], known: Sequence[int], size: int
    ) -> list[int]:
        """The places in `contents` of the tasks to label next. `known` contents are answered or queued already."""
        return self.pool.most_useful(
            model.heads,
            contents,
            in_random_lane,
            known,
            size=size,
            seed=model.number,
            first=self.for_people,
            most_scored=model.heads.most_scored,
        )

    def examples(self) -> tuple[list[int], Examples]:
        """The contents that the single-choice control may learn from, and their consensus labels."""
        single = self.question.single
        assert single
        return single_examples(self._lesson(single, self._bounded(self._votes()))[0], len(single.labels))

    def current_model(self, *, retrain: bool = False, wait: bool = False) -> Model:
        """The model, trained anew if asked, if answers or texts have changed enough, or if work has paused.

        With many answers that happens in the background, and a later call gives the new model, unless told to `wait`.
        """
        engine, project_id, basis = self._mirror.engine, self._mirror.project.id, self.question.basis(self._encoder_key)
        is_slow = not wait and self._mirror.tally.answers > MANY_ANSWERS
        if is_slow and self._model is None:
            self._model = models.load_model(engine, project_id, basis)
        self._is_asked |= retrain or self._model is None
        if not self._training.is_under_way and (self._is_asked or not (is_slow and self._is_at_rest())):
            work, self._is_asked = partial(self._train_if_due, is_asked=self._is_asked), False
            self._training.start(work, aside=is_slow and self._model is not None)
        if trained := self._training.collect():
            heads, self._learnt, self._encoded_when_trained, self._edition, labelled = trained
            self._model = models.save_model(engine, project_id, basis, heads, labelled)
        assert self._model
        return self._model

    def _is_at_rest(self) -> bool:
        """Whether it is too soon to read the votes again, or nothing can have come of it."""
        return self._training.is_resting or self._seen_under == self._news()

    def _news(self) -> object:
        revision = load_project(self._mirror.engine, self._mirror.project.id).revision
        has_paused = time.monotonic() - self._seen_at > _PAUSE_SECONDS
        return revision, self.encoded, self._tutor and self._tutor.edition, has_paused

    def _train_if_due(self, *, is_asked: bool) -> _Trained | None:
        news, encoded, votes = self._news(), self.encoded, self._votes()
        if votes != self._seen:
            self._seen, self._seen_at = votes, time.monotonic()
        changed = len({vote[:2] for vote in votes ^ self._learnt})
        enough = retrain_after(len(votes), self._settings.retrain_every)
        paused = changed and time.monotonic() - self._seen_at > _PAUSE_SECONDS
        edition = self._tutor.edition if self._tutor else 0
        is_due = is_asked or changed >= enough or paused or edition != self._edition or self._pool_has_grown()
        trained = None
        if is_due:
            with turn_to_fit(len(votes)):
                taught = self._bounded(votes)
                trained = _Trained(self._train(taught), votes, encoded, edition, len({vote.task for vote in taught}))
        self._seen_under = news
        return trained

    def _pool_has_grown(self) -> bool:
        """The model learns from unlabelled texts too, until it has a full sample of them."""
        growth = _GROWTH_ONCE_ENCODED if self.is_encoded else _GROWTH_WHILE_ENCODING
        return self._encoded_when_trained < STRUCTURE_SAMPLE and self.encoded > growth * self._encoded_when_trained

    def _train(self, votes: set[Vote]) -> Heads:
        heads, single = {}, self.question.single
        for kind in self.question.kinds:
            lesson, answered = self._lesson(kind, votes)
            if self._tutor and single and kind is single:
                labels = {given.content: single.labels[given.answer[0]] for given in lesson.answers}
                lesson = Lesson(self.pool, lesson.names, lesson.answers, self._tutor.examples(self.pool, labels))
            if head := kind.learn(lesson):
                share, steers = head.share * answered, not kind.control.conditional
                heads[kind.control.name] = msgspec.structs.replace(head, share=share, steers=steers)
        return Heads(heads)

    def _lesson(self, kind: Kind, votes: set[Vote]) -> tuple[Lesson, float]:
        """Also the share of the latest answers that fill the control in, since people may leave an optional one."""
        name = kind.control.name
        asked = [
            Given(vote.content, vote.annotator or 0, answers[name], vote.weight)
            for vote in sorted(votes, key=lambda vote: vote.annotation)
            if name in (answers := self._answers_in(vote.result))
        ]
        recent = [True, True, *(given.answer is not None for given in asked[-_RECENT_ANSWERS:])]
        lesson = Lesson(self.pool, self._names[name], [given for given in asked if given.answer is not None])
        return lesson, sum(recent) / len(recent)

    def _read_answers(self, result: bytes) -> dict[str, Hashable | None]:
        found = self.question.answers_in(msgspec.json.decode(result))
        return found if any(given is not None for given in found.values()) else {}

    def _votes(self) -> set[Vote]:
        votes = training_votes(self._mirror.engine, self._mirror.project.id, self.has_vector)
        return {vote for vote in votes if self._answers_in(vote.result)}

    def _bounded(self, votes: set[Vote]) -> set[Vote]:
        """Those on the latest contents and on a steady sample of the rest. A fit's memory grows with its items."""
        if len(votes) <= _ALWAYS_LEARNT:
            return votes
        contents = list(dict.fromkeys(vote.content for vote in sorted(votes, key=lambda vote: -vote.annotation)))
        size = fmean(map(len, self.items.fetch(sorted(contents, key=steady_draw)[:_ITEMS_WEIGHED])))
        most = min(max(int(_MOST_LEARNT_BYTES / size), _ALWAYS_LEARNT), _MOST_LEARNT)
        kept = set(latest_then_steady(contents, round(_SHARE_OF_LATEST * most))[:most])
        return {vote for vote in votes if vote.content in kept}
