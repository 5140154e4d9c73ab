"""One project's learning: encoding its texts and retraining on its answers."""

import time
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Protocol

import msgspec
from sqlalchemy import ColumnElement, exists, func, select

from active_learning.examples import Examples
from active_learning.features import Packed
from active_learning.heads import Heads
from active_learning.pool import STRUCTURE_SAMPLE, Pool, retrain_after
from active_learning.text import Encoder
from backend.kinds.base import Given, Kind, Lesson
from backend.kinds.options import single_examples
from backend.learning.question import Question, Reading
from backend.learning.suggest import Proposal, propose
from backend.settings import ProjectSettings
from backend.store import models, schema
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.schema import tasks
from backend.store.votes import Vote, training_votes
from ls_bridge.records import Task

_ENCODING_STEP = 50
_MOST_PER_ROUND = 4000
_GROWTH_WHILE_ENCODING = 4
_GROWTH_ONCE_ENCODED = 1.25
_PAUSE_SECONDS = 60
_RECENT_ANSWERS = 50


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


class Learner:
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
        self.question = question
        self._mirror = mirror
        self._settings = settings
        self._encoder = encoder
        self._encoder_key, self._key = encoder_key, question.key(encoder_key)
        self._tutor = tutor
        self._names = {kind.control.name: question.names(encoder, kind) for kind in question.kinds}
        self.pool = Pool(
            self._names[(question.single or question.kinds[0]).control.name],
            uncertainty=settings.uncertainty,
            random_share=settings.random_share,
            audit_share=settings.audit_share,
        )
        self.pool.items.update(models.load_vectors(mirror.engine, mirror.project.id, self._key))
        self._answers_in = lru_cache(maxsize=2**16)(self._read_answers)
        self._is_encoding = True
        self._encoded_when_trained = self._edition = 0
        self._model: Model | None = None
        self._learnt: set[Vote] = set()
        self._seen: set[Vote] = set()
        self._seen_at = time.monotonic()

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
    def encoded(self) -> int:
        return len(self.pool.items)

    @property
    def is_encoded(self) -> bool:
        """Whether every text has its vector."""
        return not self._mirror.count(tasks.c.content.is_not(None), ~self.has_vector)

    @property
    def answers_learnt(self) -> int:
        return len(self._learnt)

    @property
    def has_vector(self) -> ColumnElement[bool]:
        """A condition on the `tasks` table."""
        stored = schema.vectors.c
        return exists().where(
            stored.project == tasks.c.project, stored.encoder == self._key, stored.content == tasks.c.content
        )

    def encode_some(self, seconds: float) -> bool:
        """Encode new texts for about this long, and tell whether any are left."""
        deadline = time.monotonic() + seconds
        # Labelled texts come first, but the queue needs some open ones from the start.
        labelled, unlabelled = self._unencoded(tasks.c.answered_by > 0), self._unencoded(tasks.c.answered_by == 0)
        turns = zip_longest(labelled[0::3], labelled[1::3], labelled[2::3], unlabelled)
        waiting = [task_id for turn in turns for task_id in turn if task_id is not None]
        self._is_encoding = True
        for start in range(0, len(waiting), _ENCODING_STEP):
            if start and time.monotonic() > deadline:
                return True
            self.read(self._mirror.find(tasks.c.id.in_(waiting[start : start + _ENCODING_STEP])))
        self._is_encoding = _MOST_PER_ROUND in (len(labelled), len(unlabelled))
        return self._is_encoding

    def read(self, page: Sequence[Task]) -> list[Reading | None]:
        """Read tasks, and make sure that each reading has a vector."""
        readings, items = self._mirror.read(page), self.pool.items
        new = {found.content: found for found in readings if found and found.text and found.content not in items}
        if new and self.question.is_text:
            self.keep(dict(zip(new, self.question.describe(self._encoder, list(new.values())), strict=True)))
        if lost := [task for task, found in zip(page, readings, strict=True) if found and found.content not in items]:
            self._mirror.forget_links(lost)
        return [found if found and found.content in items else None for found in readings]

    def keep(self, items: Mapping[int, Packed]) -> None:
        """Store items by content, in place of any earlier ones."""
        if items:
            models.save_vectors(self._mirror.engine, self._mirror.project.id, self._key, items)
            self.pool.items.update(items)

    def vector(self, content: int) -> Packed:
        return self.pool.items[content]

    def proposals(self, model: Model, contents: Sequence[int]) -> list[Proposal]:
        """One for each of these encoded contents."""
        return propose(self.question, model.heads, self.pool.features(contents))

    def most_useful(
        self, model: Model, contents: Sequence[int], in_random_lane: Sequence[bool], known: Sequence[int], size: int
    ) -> list[int]:
        """The places in `contents` of the tasks to label next. `known` contents are answered or queued already."""
        first = self._tutor.for_people if self._tutor else ()
        return self.pool.most_useful(
            model.heads,
            contents,
            in_random_lane,
            known,
            size=size,
            seed=model.number,
            first=first,
            most_scored=model.heads.most_scored,
        )

    def examples(self) -> tuple[list[int], Examples]:
        """The contents that the single-choice control may learn from, and their consensus labels."""
        single = self.question.single
        assert single
        return single_examples(self._lesson(single, self._votes())[0], len(single.labels))

    def current_model(self, *, retrain: bool = False) -> Model:
        """The model, trained anew if asked, if answers or texts have changed enough, or if work has paused."""
        votes = self._votes()
        if votes != self._seen:
            self._seen, self._seen_at = votes, time.monotonic()
        changed = len({vote[:2] for vote in votes ^ self._learnt})
        enough = retrain_after(len(votes), self._settings.retrain_every)
        paused = changed and time.monotonic() - self._seen_at > _PAUSE_SECONDS
        edition = self._tutor.edition if self._tutor else 0
        is_due = changed >= enough or paused or edition != self._edition or self._pool_has_grown()
        if self._model is None or retrain or is_due:
            heads = self._train(votes)
            basis, labelled = self.question.basis(self._encoder_key), len({vote.task for vote in votes})
            self._model = models.save_model(self._mirror.engine, self._mirror.project.id, basis, heads, labelled)
            self._learnt, self._encoded_when_trained, self._edition = votes, self.encoded, edition
        return self._model

    def _pool_has_grown(self) -> bool:
        """The model learns from unlabelled texts too, until it has a full sample of them."""
        growth = _GROWTH_WHILE_ENCODING if self._is_encoding else _GROWTH_ONCE_ENCODED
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
        votes = training_votes(self._mirror.engine, self._mirror.project.id)
        return {vote for vote in votes if vote.content in self.pool.items and self._answers_in(vote.result)}

    def _unencoded(self, condition: ColumnElement[bool]) -> list[int]:
        # The lanes are ranges of the hash; its low bits give a random order that takes from each in proportion.
        query = (
            select(func.min(tasks.c.id))
            .where(self._mirror.in_project, condition, tasks.c.content.is_not(None), ~self.has_vector)
            .group_by(tasks.c.content)
            .order_by(tasks.c.content % 2**20)
            .limit(_MOST_PER_ROUND)
        )
        with self._mirror.engine.connect() as connection:
            return list(connection.scalars(query))
