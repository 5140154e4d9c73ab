"""One project's learning: encoding its texts and retraining on its answers."""

import time
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import zip_longest
from typing import NamedTuple, Protocol

import msgspec
from sqlalchemy import ColumnElement

from active_learning.examples import Examples
from active_learning.features import Packed
from active_learning.heads import Heads
from active_learning.pool import STRUCTURE_SAMPLE, Pool, retrain_after
from active_learning.text import Encoder
from backend.chores import MANY_ANSWERS, Chore, turn_to_fit
from backend.kinds.base import Given, Kind, Lesson
from backend.kinds.options import single_examples
from backend.learning.question import Question, Reading
from backend.learning.suggest import Proposal, propose
from backend.settings import ProjectSettings
from backend.store import models
from backend.store.items import StoredItems
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.projects import load_project
from backend.store.rows import item_key
from backend.store.schema import NO_CONTENT, tasks
from backend.store.votes import Vote, training_votes
from ls_bridge.records import Task

_ENCODING_STEP = 50
_MOST_PER_ROUND = 4000
_GROWTH_WHILE_ENCODING = 4
_GROWTH_ONCE_ENCODED = 1.25
_PAUSE_SECONDS = 60
_RECENT_ANSWERS = 50
_REST_FACTOR = 4
_MOST_LEARNT = 50_000
_SHARE_OF_LATEST = 0.2

Shard = tuple[int, int]
"""The kth of n parts of a project's contents, from 0."""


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
            items=StoredItems(mirror.engine, mirror.project.id, self._key),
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
    def encoded(self) -> int:
        return len(self.pool.items)

    @property
    def is_encoded(self) -> bool:
        """Whether every text has its vector."""
        return not self._other_keys()

    @property
    def is_training(self) -> bool:
        """Whether a later call of `current_model` may give a model that is now on its way."""
        return self._training.is_under_way or self._is_asked

    @property
    def answers_learnt(self) -> int:
        return len(self._learnt)

    @property
    def has_vector(self) -> ColumnElement[bool]:
        """A condition on the `tasks` table."""
        return tasks.c.item_key == item_key(self._key)

    def unencoded(self, limit: int, *, answered: bool, shard: Shard = (0, 1)) -> list[int]:
        """The first tasks, in a fixed random order, that have a content and no item. Copies fall in one shard."""
        in_shard = tasks.c.content % shard[1] == shard[0]
        found: list[int] = []
        for key in self._other_keys():
            found += self._mirror.with_item_key(key, in_shard, answered=answered, limit=limit - len(found))
        return found

    def encode_some(self, seconds: float, shard: Shard = (0, 1)) -> bool:
        """Encode new texts for about this long, and tell whether any are left. Other items come by `keep` alone."""
        if not self.question.is_text:
            return False
        deadline = time.monotonic() + seconds
        # Labelled texts come first, but the queue needs some open ones from the start.
        labelled, unlabelled = (self.unencoded(_MOST_PER_ROUND, answered=has, shard=shard) for has in (True, False))
        turns = zip_longest(labelled[0::3], labelled[1::3], labelled[2::3], unlabelled)
        waiting = [task_id for turn in turns for task_id in turn if task_id is not None]
        for start in range(0, len(waiting), _ENCODING_STEP):
            if start and time.monotonic() > deadline:
                return True
            lacking = tasks.c.id.in_(waiting[start : start + _ENCODING_STEP]) & ~self.has_vector
            self.read(self._mirror.find(lacking))
            self._mirror.derive_again(lacking)  # what still lacks an item has the content of an earlier config
        return _MOST_PER_ROUND in (len(labelled), len(unlabelled))

    def read(self, page: Sequence[Task]) -> list[Reading | None]:
        """Read tasks, and make sure that each reading has a vector."""
        readings = self._mirror.read(page)
        encoded = self.pool.items.among(found.content for found in readings if found)
        new = {found.content: found for found in readings if found and found.text and found.content not in encoded}
        if new and self.question.is_text:
            self.keep(dict(zip(new, self.question.describe(self._encoder, list(new.values())), strict=True)))
            encoded.update(new)
        lost = [task for task, found in zip(page, readings, strict=True) if found and found.content not in encoded]
        if lost and self.question.has_links:
            self._mirror.forget_links(lost)
        return [found if found and found.content in encoded else None for found in readings]

    def keep(self, items: Mapping[int, Packed]) -> None:
        """Store items by content, in place of any earlier ones."""
        self.pool.items.update(items)

    @property
    def for_people(self) -> Collection[int]:
        """The contents that people should see first."""
        return self._tutor.for_people if self._tutor else ()

    def vector(self, content: int) -> Packed:
        return self.pool.items[content]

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
        return single_examples(self._lesson(single, _bounded(self._votes()))[0], len(single.labels))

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
            heads, self._learnt, self._encoded_when_trained, self._edition = trained
            labelled = len({vote.task for vote in _bounded(self._learnt)})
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
                trained = _Trained(self._train(_bounded(votes)), votes, encoded, edition)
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

    def _other_keys(self) -> list[int]:
        """The item keys of the tasks that have yet to be encoded."""
        return sorted(self._mirror.tally.by_item_key.keys() - {NO_CONTENT, item_key(self._key)})


def _bounded(votes: set[Vote]) -> set[Vote]:
    """Those on the latest contents and on a steady sample of the rest. A fit's memory grows with what it is given."""
    if len(votes) <= _MOST_LEARNT:
        return votes
    contents = list(dict.fromkeys(vote.content for vote in sorted(votes, key=lambda vote: -vote.annotation)))
    latest = round(_SHARE_OF_LATEST * _MOST_LEARNT)
    contents[latest:] = sorted(contents[latest:], key=lambda content: content % 2**20)
    kept = set(contents[:_MOST_LEARNT])
    return {vote for vote in votes if vote.content in kept}
