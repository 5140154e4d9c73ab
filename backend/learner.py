"""One project's learning: encoding its texts and retraining on its answers."""

import time
from collections.abc import Sequence
from itertools import zip_longest

from sqlalchemy import ColumnElement, exists, func, select

from active_learning.calibration import Probabilities
from active_learning.examples import Examples, settle
from active_learning.features import Packed, unpack
from active_learning.pool import STRUCTURE_SAMPLE, Pool, retrain_after
from active_learning.text import Encoder, describe
from backend.question import Question, Reading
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


class Learner:
    """All that it holds is a cache of the store, so it can be dropped at any time."""

    def __init__(
        self, mirror: Mirror, question: Question, settings: ProjectSettings, encoder: Encoder, encoder_key: str
    ) -> None:
        self.question = question
        self._mirror = mirror
        self._settings = settings
        self._encoder = encoder
        self._key = encoder_key
        self.pool = Pool(
            unpack(describe(encoder, question.names)),
            uncertainty=settings.uncertainty,
            random_share=settings.random_share,
            audit_share=settings.audit_share,
        )
        self.pool.items.update(models.load_vectors(mirror.engine, mirror.project.id, encoder_key))
        self._is_encoding = True
        self._encoded_when_trained = 0
        self._model: Model | None = None
        self._learnt: set[Vote] = set()
        self._seen: set[Vote] = set()
        self._seen_at = time.monotonic()

    @property
    def encoded(self) -> int:
        return len(self.pool.items)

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
        """Read tasks, and make sure that each text has a vector."""
        readings = [self.question.read(task, self._settings) for task in page]
        texts = {found.content: found.text for found in readings if found and found.content not in self.pool.items}
        if texts:
            encoded = describe(self._encoder, list(texts.values()))
            models.save_vectors(self._mirror.engine, self._mirror.project.id, self._key, list(texts), encoded)
            self.pool.items.update(zip(texts, encoded, strict=True))
        return readings

    def vector(self, content: int) -> Packed:
        return self.pool.items[content]

    def probabilities(self, model: Model, contents: Sequence[int]) -> Probabilities:
        """A row for each of these encoded contents, with the labels in the config's order."""
        return self.pool.probabilities(model.classifier, contents)

    def likeliest(self, model: Model, content: int) -> str:
        return self.question.control.labels[self.probabilities(model, [content]).argmax()]

    def most_useful(
        self, model: Model, contents: Sequence[int], in_random_lane: Sequence[bool], known: Sequence[int], size: int
    ) -> list[int]:
        """The places in `contents` of the tasks to label next. `known` contents are answered or queued already."""
        return self.pool.most_useful(model.classifier, contents, in_random_lane, known, size=size, seed=model.number)

    def examples(self) -> tuple[list[int], Examples]:
        """The labelled contents that a model may learn from, and their consensus labels."""
        return self._examples(self._votes())

    def current_model(self, *, retrain: bool = False) -> Model:
        """The model, trained anew if asked, if answers or texts have changed enough, or if work has paused."""
        votes = self._votes()
        if votes != self._seen:
            self._seen, self._seen_at = votes, time.monotonic()
        changed = len({vote[:2] for vote in votes ^ self._learnt})
        enough = retrain_after(len(votes), self._settings.retrain_every)
        paused = changed and time.monotonic() - self._seen_at > _PAUSE_SECONDS
        if self._model is None or retrain or changed >= enough or paused or self._pool_has_grown():
            classifier = self.pool.train(self._examples(votes)[1])
            basis, labelled = self.question.basis(self._key), len({vote.task for vote in votes})
            self._model = models.save_model(self._mirror.engine, self._mirror.project.id, basis, classifier, labelled)
            self._learnt, self._encoded_when_trained = votes, self.encoded
        return self._model

    def _pool_has_grown(self) -> bool:
        """The model learns from unlabelled texts too, until it has a full sample of them."""
        growth = _GROWTH_WHILE_ENCODING if self._is_encoding else _GROWTH_ONCE_ENCODED
        return self._encoded_when_trained < STRUCTURE_SAMPLE and self.encoded > growth * self._encoded_when_trained

    def _examples(self, votes: set[Vote]) -> tuple[list[int], Examples]:
        place = {label: index for index, label in enumerate(self.question.control.labels)}
        ordered = sorted(votes, key=lambda vote: vote.annotation)
        contents, targets, weights = settle(
            [vote.content for vote in ordered],
            [vote.annotator or 0 for vote in ordered],
            [place[vote.label] for vote in ordered],
            [vote.weight for vote in ordered],
            len(place),
        )
        return contents, Examples(self.pool.features(contents), targets, weights)

    def _votes(self) -> set[Vote]:
        labels = set(self.question.control.labels)
        votes = training_votes(self._mirror.engine, self._mirror.project.id)
        return {vote for vote in votes if vote.label in labels and vote.content in self.pool.items}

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
