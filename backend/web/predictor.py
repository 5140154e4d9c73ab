"""Answering /predict from the latest stored model. It never trains, and never calls Label Studio."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from msgspec import structs
from sqlalchemy import Engine

from active_learning.encoders import EncoderSource
from active_learning.features import Packed, unpack
from active_learning.text import describe
from backend.choices import load_choices
from backend.learning.finding import find_question
from backend.learning.learner import Learner
from backend.learning.question import Question, Reading
from backend.learning.suggest import propose, suggest
from backend.queue import scores
from backend.settings import Settings
from backend.store import ledger, models
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.store.projects import load_project
from backend.store.rows import answered_by
from backend.store.schema import tasks
from backend.upstream.interactive import Interactive
from ls_bridge.exposure import VERSION
from ls_bridge.records import ResultItem, Task

_SECONDS_ALLOWED = 80  # Label Studio gives up after 100

Reply = dict[str, Any] | list[None]
"""One task's prediction, or an empty list for none."""


@dataclass(frozen=True, slots=True)
class _Loaded:
    identity: tuple[str, str, models.ModelFacts | None]
    model: Model


class Predictor:
    def __init__(self, engine: Engine, settings: Settings, source: EncoderSource) -> None:
        self._engine = engine
        self._settings = settings
        self._key = source.key
        self._encoder = source.load()
        self._interactive = Interactive()
        self._loaded: dict[int, _Loaded] = {}
        # One thread loads all models: requests then share a load, and the allocator reuses the last model's memory.
        self._loader = ThreadPoolExecutor(1)

    def predict(self, project_id: int, project_uid: str, label_config: str, page: Sequence[Task]) -> list[Reply]:
        """One reply for each task, in order."""
        settings = self._settings.of_project(project_id)
        state = load_project(self._engine, project_id).state
        project = state.project if state.project and state.project.uid == project_uid else None
        choices = load_choices(self._engine, project, settings) if project else settings
        question, _ = find_question(label_config, choices.unclear_label, state.means)
        if question is None or bool(question.upstream) != bool(settings.upstream):  # the worker has yet to catch up
            return [[] for _ in page]
        deadline = time.monotonic() + _SECONDS_ALLOWED
        model = self._model(project_id, project_uid, question, is_known=project is not None)
        mirror = Mirror(self._engine, project, question, settings) if project else None
        replies: list[Reply] = []
        suggestions = []
        for task in page:
            # A task that someone answered unaided stays unaided: the model has learnt that answer.
            if answered_by(task) or time.monotonic() > deadline:
                replies.append([])
                continue
            reading = _as_fetched(mirror, task) if question.has_links else question.read(task, settings)
            vector = self._vector(project_id, question, reading) if reading else None
            if reading is None or vector is None:
                replies.append(_row([]) if question.is_text and not question.has_links else [])
            else:
                suggestions.append(
                    suggest(
                        question, model, vector, reading, project_uid=project_uid, task=task.id, score=scores.ON_DEMAND
                    )
                )
                replies.append(_row(suggestions[-1].shown))
        ledger.record(self._engine, suggestions)
        return replies

    def interact(self, project_id: int, request: bytes) -> dict[str, Any]:
        """Answer a smart tool, which only an upstream backend can. Raises UpstreamError."""
        upstream = self._settings.of_project(project_id).upstream
        return self._interactive.predict(upstream, request) if upstream else {"results": [{"result": []}]}

    def _vector(self, project_id: int, question: Question, reading: Reading) -> Packed | None:
        if stored := dict(models.load_vectors(self._engine, project_id, question.key(self._key), [reading.content])):
            return stored[reading.content]
        return question.describe(self._encoder, [reading])[0] if reading.text and question.is_text else None

    def _model(self, project_id: int, project_uid: str, question: Question, *, is_known: bool) -> Model:
        basis = question.basis(self._key)
        identity = (project_uid, basis, models.model_facts(self._engine, project_id))

        def current() -> Model | None:
            loaded = self._loaded.get(project_id)
            return loaded.model if loaded and loaded.identity == identity else None

        def load() -> Model:
            self._loaded.pop(project_id, None)
            trained = models.load_model(self._engine, project_id, basis) if is_known else None
            model = trained or Learner.untaught(question, self._encoder)
            if question.is_text:
                propose(question, model.heads, unpack(describe(self._encoder, ["."])))  # builds the model's tables
            self._loaded[project_id] = _Loaded(identity, model)
            return model

        return current() or self._loader.submit(lambda: current() or load()).result()


def _as_fetched(mirror: Mirror | None, task: Task) -> Reading | None:
    """A request fetches nothing. Label Studio rewrites links in it, so they are taken from the mirror."""
    if mirror is None or not (known := mirror.find(tasks.c.id == task.id)):
        return None
    return mirror.read([structs.replace(task, data=known[0].data)])[0]


def _row(result: list[ResultItem]) -> dict[str, Any]:
    return {"result": result, "score": scores.ON_DEMAND, "model_version": VERSION}
