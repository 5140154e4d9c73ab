"""A project's latest model, as the commands use it on texts of their own."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from active_learning.encoders import Encoder, find_encoder
from active_learning.features import unpack
from active_learning.lanes import content_of
from active_learning.text import describe
from backend.desk import Desk
from backend.question import find_question
from backend.store import models
from ls_bridge.errors import InputError

_STEP = 500


class StoredModel:
    """It only reads the store: nothing goes to the ledger, and no vector is kept."""

    def __init__(self, desk: Desk) -> None:
        project = desk.project
        if desk.question is None:
            raise InputError(
                f"Project {project.id} has no model. {' '.join(find_question(project.label_config or '')[1])}"
            )
        facts = models.model_facts(desk.engine, project.id)
        if facts is None or not facts.tasks:
            raise InputError(
                f"Project {project.id} has no trained model yet. Label some tasks while `labelproof serve` runs."
            )
        self._source = find_encoder(desk.stored.state.encoder or desk.service.encoder)
        model = models.load_model(desk.engine, project.id, desk.question.basis(self._source.key))
        if model is None:
            raise InputError(
                self._source.problem
                or "The stored model was trained for another labelling config or encoder. "
                "Run `labelproof serve` until it has trained a new one."
            )
        self._desk, self._classifier = desk, model.classifier
        self.question, self.number, self.tasks = desk.question, model.number, facts.tasks

    def predict(self, texts: Sequence[str]) -> Iterator[tuple[str, float]]:
        """The likeliest label of each text, and its probability."""
        labels = self.question.control.labels
        for start in range(0, len(texts), _STEP):
            step = texts[start : start + _STEP]
            contents = list(map(content_of, step))
            vectors = dict(models.load_vectors(self._desk.engine, self._desk.project.id, self._source.key, contents))
            if new := {content: text for content, text in zip(contents, step, strict=True) if content not in vectors}:
                vectors.update(zip(new, describe(self._encoder, list(new.values())), strict=True))
            chances = self._classifier.probabilities(unpack([vectors[content] for content in contents]))
            yield from zip(
                (labels[place] for place in chances.argmax(axis=1)), chances.max(axis=1).tolist(), strict=True
            )

    @cached_property
    def _encoder(self) -> Encoder:
        return self._source.load()
