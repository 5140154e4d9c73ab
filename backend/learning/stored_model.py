"""A project's latest model, as the commands use it on texts of their own."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property

from more_itertools import sliced

from active_learning.encoders import NGRAMS, Encoder, find_encoder
from active_learning.features import unpack
from active_learning.lanes import content_of, exact_content
from active_learning.text import describe
from backend.desk import Desk
from backend.learning.fields import as_bytes
from backend.learning.finding import find_question
from backend.learning.suggest import Proposal, propose
from backend.store import models
from backend.store.snapshots import load_snapshot
from backend.weak.kept import KeptLabels
from backend.workflow.final_labels import FinalAnswer
from ls_bridge.errors import InputError
from ls_bridge.regions import has_place
from ls_bridge.results import answer, keyed

_STEP = 500


class StoredModel:
    """It only reads the store: nothing goes to the ledger, and no vector is kept."""

    def __init__(self, desk: Desk) -> None:
        project = desk.project
        if desk.question is None:
            raise InputError(
                f"Project {project.id} has no model. {' '.join(find_question(project.label_config or '')[1])}"
            )
        if desk.question.upstream:
            raise InputError(f"Project {project.id} takes its suggestions from another backend, so we hold no model.")
        facts = models.model_facts(desk.engine, project.id)
        weak = load_snapshot(desk.engine, project.id, KeptLabels)
        if facts is None or not (facts.tasks or (weak and weak.body.contents)):
            raise InputError(
                f"Project {project.id} has no trained model yet. Label some tasks while `labelproof serve` runs."
            )
        self._source = find_encoder(
            (desk.stored.state.encoder or desk.service.encoder) if desk.question.is_text else NGRAMS
        )
        model = models.load_model(desk.engine, project.id, desk.question.basis(self._source.key))
        if model is None:
            raise InputError(
                self._source.problem
                or "The stored model was trained for another labelling config or encoder. "
                "Run `labelproof serve` until it has trained a new one."
            )
        self._desk, self._heads, self._key = desk, model.heads, desk.question.key(self._source.key)
        self.question, self.number, self.tasks = desk.question, model.number, facts.tasks

    def predict(
        self, texts: Sequence[str], tagged: Sequence[str], contents: Sequence[int] | None = None
    ) -> Iterator[Proposal | None]:
        """None for an empty text. `tagged` is the part of each that gets spans, or else empty.

        With `contents`, a stored vector may stand in for a text.
        """
        rows = [(text, as_bytes(part)) for text, part in zip(texts, tagged, strict=True)]
        known = contents or [exact_content(part + as_bytes(text)) if part else content_of(text) for text, part in rows]
        for step, keys in zip(sliced(rows, _STEP), sliced(known, _STEP), strict=True):
            vectors = dict(models.load_vectors(self._desk.engine, self._desk.project.id, self._key, keys))
            if new := {key: row for key, row in zip(keys, step, strict=True) if row[0] and key not in vectors}:
                vectors.update(zip(new, describe(self._encoder, *zip(*new.values(), strict=True)), strict=True))
            found = propose(self.question, self._heads, unpack(list(vectors.values()))) if vectors else []
            yield from map(dict(zip(vectors, found, strict=True)).get, keys)

    def answers(self, proposal: Proposal, key: str) -> dict[str, FinalAnswer]:
        """By control, for those that the model answers. Result ids start with `key`."""
        result, found = keyed(proposal.result, key), {}
        for control in (kind.control for kind in self.question.kinds if kind.control.name in proposal.guesses):
            guess = proposal.guesses[control.name]
            items = [item for item in result if item["from_name"] == control.name and guess.items]
            regions = [item["value"] for item in items if has_place(item["value"])]
            value = answer(items, control) or regions or frozenset[str]()
            found[control.name] = FinalAnswer(value, items, round(guess.chance, 4))
        return found

    @cached_property
    def _encoder(self) -> Encoder:
        return self._source.load(threads=os.cpu_count() or 1)
