"""One project's learning: encoding its texts and retraining on its answers."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, exists, func, select

from active_learning.classifier import Probabilities, fit
from active_learning.encoders import Encoder, Vectors
from active_learning.selection import select as select_tasks
from active_learning.uncertainty import MEASURES, Uncertainty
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
_SCORING_STEP = 4096
# Each of the first answers changes the model a good deal.
_YOUNG_BELOW = 50
_YOUNG_RETRAIN_EVERY = 5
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
        self._names = encoder.encode(question.names)
        self._vectors = dict(models.load_vectors(mirror.engine, mirror.project.id, encoder_key))
        self._model: Model | None = None
        self._learnt: set[Vote] = set()
        self._seen: set[Vote] = set()
        self._seen_at = time.monotonic()

    @property
    def encoded(self) -> int:
        return len(self._vectors)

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
        for start in range(0, len(waiting), _ENCODING_STEP):
            if start and time.monotonic() > deadline:
                return True
            self.read(self._mirror.find(tasks.c.id.in_(waiting[start : start + _ENCODING_STEP])))
        return _MOST_PER_ROUND in (len(labelled), len(unlabelled))

    def read(self, page: Sequence[Task]) -> list[Reading | None]:
        """Read tasks, and make sure that each text has a vector."""
        readings = [self.question.read(task, self._settings) for task in page]
        texts = {found.content: found.text for found in readings if found and found.content not in self._vectors}
        if texts:
            encoded = self._encoder.encode(list(texts.values()))
            models.save_vectors(self._mirror.engine, self._mirror.project.id, self._key, list(texts), encoded)
            self._vectors.update(zip(texts, encoded.astype(models.STORED_TYPE), strict=True))
        return readings

    def vector(self, content: int) -> NDArray[np.float16]:
        return self._vectors[content]

    def probabilities(self, model: Model, contents: Sequence[int]) -> Probabilities:
        """A row for each of these encoded contents, with the labels in the config's order."""
        return model.classifier.probabilities(self._stack(contents))

    def likeliest(self, model: Model, content: int) -> str:
        return self.question.control.labels[self.probabilities(model, [content]).argmax()]

    def most_useful(
        self, model: Model, contents: Sequence[int], in_random_lane: Sequence[bool], known: Sequence[int], size: int
    ) -> list[int]:
        """The places in `contents` of the tasks to label next. `known` contents are answered or queued already."""
        chosen = select_tasks(
            self._uncertainty(model, contents),
            np.array(contents, dtype=np.int64),
            np.array(in_random_lane, dtype=bool),
            size=size,
            random_share=self._settings.random_share / (1 - self._settings.audit_share),
            known=np.array(known, dtype=np.int64),
            rng=np.random.default_rng([model.number, len(known)]),
        )
        return [int(place) for place in chosen]

    def _uncertainty(self, model: Model, contents: Sequence[int]) -> Uncertainty:
        measure = MEASURES[self._settings.uncertainty]
        steps = (contents[start : start + _SCORING_STEP] for start in range(0, len(contents), _SCORING_STEP))
        return np.concatenate([measure(self.probabilities(model, step)) for step in steps])

    def current_model(self, *, retrain: bool = False) -> Model:
        """The model, trained anew if asked, if enough answers have changed, or if work has paused after a few."""
        votes = self._votes()
        if votes != self._seen:
            self._seen, self._seen_at = votes, time.monotonic()
        changed = len({vote[:2] for vote in votes ^ self._learnt})
        enough = self._settings.retrain_every
        if len(votes) < _YOUNG_BELOW:
            enough = min(enough, _YOUNG_RETRAIN_EVERY)
        paused = changed and time.monotonic() - self._seen_at > _PAUSE_SECONDS
        if self._model is None or retrain or changed >= enough or paused:
            self._model = self._train(sorted(votes))
            self._learnt = votes
        return self._model

    def _train(self, votes: Sequence[Vote]) -> Model:
        place = {label: index for index, label in enumerate(self.question.control.labels)}
        voters = Counter(vote.task for vote in votes)
        classifier = fit(
            self._names,
            self._stack([vote.content for vote in votes]),
            np.array([place[vote.label] for vote in votes], dtype=np.intp),
            np.array(
                [vote.weight / voters[vote.task] for vote in votes]
            ),  # a task counts once, however many answered it
        )
        basis = self.question.basis(self._key)
        return models.save_model(self._mirror.engine, self._mirror.project.id, basis, classifier, len(voters))

    def _votes(self) -> set[Vote]:
        labels = set(self.question.control.labels)
        votes = training_votes(self._mirror.engine, self._mirror.project.id)
        return {vote for vote in votes if vote.label in labels and vote.content in self._vectors}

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

    def _stack(self, contents: Sequence[int]) -> Vectors:
        stacked = np.array([self._vectors[content] for content in contents], dtype=np.float32)
        return stacked.reshape(len(contents), self._names.shape[1])
