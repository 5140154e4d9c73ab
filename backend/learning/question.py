"""Which controls of a project we suggest answers for, and how its tasks are read."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import NamedTuple

from active_learning.classifier import Classifier
from active_learning.heads import Heads
from active_learning.heads.one_of import OneOf
from active_learning.lanes import Lane, content_of, lane_of
from backend.kinds import KINDS
from backend.kinds.base import Kind, Value
from backend.kinds.options import Choosing
from backend.settings import Choices, ProjectSettings
from ls_bridge.config import Control, LabellingConfig, parse_config
from ls_bridge.errors import InputError
from ls_bridge.exposure import our_rows, served_blind
from ls_bridge.markup import visible_text
from ls_bridge.records import ResultItem, Task
from ls_bridge.results import is_visible, result_item, shown_text

_TEXT_TAGS = ("text", "hypertext")


class Field(NamedTuple):
    """A key of the task's data that is shown as text."""

    name: str
    is_markup: bool
    is_link: bool

    def plain(self, text: str) -> str:
        return visible_text(text) if self.is_markup else text


class Fetched(NamedTuple):
    content: int
    text: str | None
    """None once it has left the cache."""


@dataclass(frozen=True, slots=True)
class Reading:
    """What a task is to the learner."""

    text: str
    """Empty if a linked text has left the cache."""
    content: int
    lane: Lane


@dataclass(frozen=True)
class Question:
    kinds: tuple[Kind, ...]
    """One that is shown only after an answer comes after the control of that answer."""
    shown: tuple[Field, ...]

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
    def blank(self) -> list[ResultItem]:
        """A result that puts nothing on screen. An empty one would mark its task as an audit task."""
        return [result_item(self.kinds[0].control, self.kinds[0].blank, "blank")]

    def classifier(self, heads: Heads) -> Classifier:
        """That of the single-choice control, which there must be."""
        assert self.single
        fitted = heads.of[self.single.control.name].fitted
        assert isinstance(fitted, OneOf)
        return fitted.classifier

    def basis(self, encoder_key: str) -> str:
        """Names all that a model depends on besides the answers."""
        parts = (encoder_key, self.shown, [(kind.control, kind.names) for kind in self.kinds])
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
        kinds = {(kind.control.name, kind.control.to_name): kind for kind in self.kinds}
        for item in items:
            kind = kinds.get((str(item.get("from_name")), str(item.get("to_name"))))
            if kind is None or (item.get("value") != kind.blank and kind.read([item]) is None):
                return False
        return True

    def links(self, task: Task) -> dict[str, Field]:
        return {link: field for field in self.shown if field.is_link and (link := shown_text(task.data, [field.name]))}

    def read(
        self, task: Task, settings: ProjectSettings, fetched: Mapping[str, Fetched] = MappingProxyType({})
    ) -> Reading | None:
        """None for a task without text, or with a link that is not among those `fetched`."""
        texts: list[str | None] = []
        marks = []  # what the content is made of, which must outlast the cache
        for field in self.shown:
            if not (value := shown_text(task.data, [field.name])):
                continue
            if not field.is_link:
                texts.append(text := field.plain(value))
                marks.append(text)
            elif found := fetched.get(value):
                texts.append(found.text)
                marks.append(str(found.content))
            else:
                return None
        if not any(marks):
            return None
        text, content = "" if None in texts else "\n".join(filter(None, texts)), content_of("\n".join(marks))
        if served_blind(task):
            return Reading(text, content, Lane.AUDIT)
        # Only an untouched task can be set aside: labels from before we came train the model.
        audit_share = 0 if task.annotations or our_rows(task) else settings.audit_share
        return Reading(text, content, lane_of(content, audit_share=audit_share, random_share=settings.random_share))


@lru_cache(maxsize=256)
def find_question(label_config: str, unclear: str = Choices().unclear_label) -> tuple[Question | None, tuple[str, ...]]:
    """The controls that we can suggest for, and a sentence on each one that gets no suggestions."""
    try:
        config = parse_config(label_config)
    except InputError as error:
        return None, (str(error),)
    if not config.controls:
        return None, ("No suggestions: the project asks no question yet. Add one under Settings → Labeling Interface.",)
    found = {control.name: _kind(control, unclear) for control in config.controls}
    kinds: dict[str, Kind] = {}
    for _ in found:  # each turn admits the controls that wait for those of the last
        for name, kind in found.items():
            if not isinstance(kind, str) and all(when.control in kinds for when in kind.control.conditions):
                kinds.setdefault(name, kind)
    waits = (
        "it is shown only after a region, or a choice that gets none, is selected (whenTagName must name the choice)"
    )
    notes = tuple(
        f'No suggestions for "{name}": {kind if isinstance(kind, str) else waits}.'
        for name, kind in found.items()
        if name not in kinds
    )
    return Question(tuple(kinds.values()), _fields(config)) if kinds else None, notes


def main_control(config: LabellingConfig, question: Question | None) -> Control | None:
    """The control whose answers are a project's labels, where the workflow compares them in SQL."""
    first = next((control for control in config.controls if control.is_single_choice), None)
    return (question.control if question else None) or first


def _kind(control: Control, unclear: str) -> Kind | str:
    """Or else why there is none."""
    if control.per_region:
        return "it is asked about each region or item"
    if not any(tag == control.tag for tag, _ in KINDS):
        return "labelproof suggests for Choices, Taxonomy and Rating"
    if control.shown is None or not control.shown.fields or (control.tag, control.shown.tag) not in KINDS:
        return "it is not about a Text or HyperText tag"
    kind = KINDS[control.tag, control.shown.tag](control, unclear)
    return kind.obstacle or kind


def _fields(config: LabellingConfig) -> tuple[Field, ...]:
    """All the text on the page, since people read it all whichever tag a control names."""
    texts = (shown for shown in config.shown if shown.tag in _TEXT_TAGS)
    fields = (Field(name, shown.tag == "hypertext", shown.from_url) for shown in texts for name in shown.fields)
    return tuple({field.name: field for field in fields}.values())


def _says_something(value: Value | None) -> bool:
    return isinstance(value, dict) and any(value.values())
