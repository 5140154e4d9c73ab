"""The controls of a project that we suggest answers for, and how its tasks are read."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

import numpy as np

from active_learning.classifier import Classifier
from active_learning.features import Features, Packed, unpack
from active_learning.heads import Heads
from active_learning.heads.one_of import OneOf
from active_learning.lanes import Lane, content_of, lane_of
from active_learning.text import Encoder, describe
from backend.kinds.base import Kind, Value
from backend.kinds.options import Choosing
from backend.learning.fields import Fetched, Field, Form, Link, as_bytes
from backend.settings import ProjectSettings
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.exposure import our_rows, served_blind
from ls_bridge.records import ResultItem, Task
from ls_bridge.results import is_visible, result_item, shown_text


@dataclass(frozen=True, slots=True)
class Reading:
    """What a task is to the learner."""

    text: str
    """Empty for an image, and if a linked text has left the cache."""
    content: int
    lane: Lane
    tagged: str = ""
    """The part of the text that has spans in it."""


@dataclass(frozen=True)
class Question:
    kinds: tuple[Kind, ...]
    """One that is shown only after an answer comes after the control of that answer."""
    shown: tuple[Field, ...]
    upstream: str = ""
    """Names the other backend that gives the suggestions, if one does."""

    @cached_property
    def single(self) -> Choosing | None:
        """The single-choice control that the gold set, likely errors, learning curve, rules and LLM are about."""
        choosing = (kind for kind in self.kinds if isinstance(kind, Choosing))
        return next((kind for kind in choosing if kind.control.is_single_choice and not kind.control.conditional), None)

    @property
    def control(self) -> Control | None:
        return self.single.control if self.single else None

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.shown)

    @property
    def has_links(self) -> bool:
        return any(field.is_link for field in self.shown)

    @property
    def is_text(self) -> bool:
        """Whether the text encoder makes the items."""
        return not (self.upstream or self.image_models)

    @property
    def image_models(self) -> tuple[str, ...]:
        return tuple(model for field in self.shown for model in field.models)

    @property
    def blank(self) -> list[ResultItem]:
        """A result that puts nothing on screen. An empty one would mark its task as an audit task.

        The editor drops an item about no object. Any other would end up, emptied, in the person's annotation.
        """
        return [result_item(self.kinds[0].control, {}, "blank") | {"to_name": ""}]

    def classifier(self, heads: Heads) -> Classifier:
        """That of the single-choice control, which there must be."""
        assert self.single
        fitted = heads.of[self.single.control.name].fitted
        assert isinstance(fitted, OneOf)
        return fitted.classifier

    def key(self, encoder_key: str) -> str:
        """Items are comparable only under one key."""
        tagged = "".join(f"+{field.name}" for field in self.shown if field.form is Form.TAGGED)
        return self.upstream or "+".join(self.image_models) or encoder_key + tagged

    def describe(self, encoder: Encoder, readings: Sequence[Reading]) -> list[Packed]:
        """The items of readings that have text."""
        return describe(encoder, [one.text for one in readings], [as_bytes(one.tagged) for one in readings])

    def names(self, encoder: Encoder, kind: Kind) -> Features:
        if self.is_text:
            return unpack(describe(encoder, kind.names), encoder.encode(["width"]).shape[1])
        return Features.of_vectors(np.zeros((len(kind.names), 0), dtype=np.float32))

    def basis(self, encoder_key: str) -> str:
        """Names all that a model depends on besides the answers."""
        parts = (self.key(encoder_key), self.shown, [(kind.control, kind.names) for kind in self.kinds])
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    def answers_in(self, items: Sequence[ResultItem]) -> dict[str, Hashable | None]:
        """For each control that a result leaves in view, its answer; None if it was left open.

        An answer that no model may give, such as the unclear label, is missing. So are the open controls beside it.
        """
        filled = {item.get("from_name") for item in items if _says_something(item.get("value"))}
        found = {kind.control.name: kind.read(items) for kind in self.kinds if is_visible(kind.control, items)}
        if any(given is None and name in filled for name, given in found.items()):
            return {name: given for name, given in found.items() if given is not None and name in filled}
        return found

    def latest_suggestion(self, task: Task) -> list[ResultItem] | None:
        """What the task is pre-filled with; None if that names a label or tag which we no longer suggest."""
        items = next((row.items for row in reversed(our_rows(task))), [])
        return items if self.fits(items) else None

    def fits(self, items: Sequence[ResultItem]) -> bool:
        """Whether we could suggest this result today."""
        kinds = {
            (kind.control.name, target): kind
            for kind in self.kinds
            for target in (kind.control.to_name, *kind.control.to_name.split(","), kind.control.name)
        }
        for item in (item for item in items if item.get("type") != "relation" and item.get("to_name") != ""):
            kind = kinds.get((str(item.get("from_name")), str(item.get("to_name"))))
            if kind is None or kind.read([item]) is None:
                return False
        return True

    def links(self, task: Task) -> dict[str, Link]:
        """By key."""
        found = (Link(shown_text(task.data, [field.name]), field) for field in self.shown if field.is_link)
        return {link.key: link for link in found if link.address}

    def read(
        self, task: Task, settings: ProjectSettings, fetched: Mapping[str, Fetched] = MappingProxyType({})
    ) -> Reading | None:
        """None for a task that shows nothing, or has a link whose key is not among those `fetched`."""
        texts: dict[Field, str | None] = {}
        marks = []  # what the content is made of, which must outlast the cache
        for field in self.shown:
            if not (value := field.value(task.data)).strip():
                continue
            if not field.is_link:
                texts[field] = text = field.plain(value)
                marks.append(str(field.content(text)) if text and field.is_exact else text)
            elif found := fetched.get(Link(value.strip(), field).key):
                texts[field] = found.text
                marks.append(str(found.content))
            else:
                return None
        if not any(marks):
            return None
        text = "" if None in texts.values() else "\n".join(filter(None, texts.values()))
        tagged = next((text or "" for field, text in texts.items() if field.form is Form.TAGGED), "")
        content = content_of("\n".join(marks))
        if served_blind(task):
            return Reading(text, content, Lane.AUDIT, tagged)
        # Only an untouched task can be set aside: labels from before we came train the model.
        audit_share = 0 if task.annotations or our_rows(task) else settings.audit_share
        lane = lane_of(content, audit_share=audit_share, random_share=settings.random_share)
        return Reading(text, content, lane, tagged)


def main_control(config: LabellingConfig, question: Question | None) -> Control | None:
    """The control whose answers are a project's labels, where the workflow compares them in SQL."""
    first = next((control for control in config.controls if control.is_single_choice), None)
    return (question.control if question else None) or first


def _says_something(value: Value | None) -> bool:
    return isinstance(value, dict) and any(value.values())
