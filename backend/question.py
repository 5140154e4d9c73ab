"""Which control of a project we suggest answers for, and how its tasks are read."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from active_learning.lanes import Lane, content_of, lane_of
from active_learning.text import label_as_text
from backend.settings import ProjectSettings
from ls_bridge.config import Control, parse_config
from ls_bridge.errors import InputError
from ls_bridge.exposure import our_rows, served_blind
from ls_bridge.records import ResultItem, Task
from ls_bridge.results import chosen_label, shown_text


@dataclass(frozen=True, slots=True)
class Reading:
    """What a task is to the learner."""

    text: str
    content: int
    lane: Lane


@dataclass(frozen=True, slots=True)
class Question:
    control: Control
    fields: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [label_as_text(choice.caption, choice.hint) for choice in self.control.choices]

    def basis(self, encoder_key: str) -> str:
        """Names all that a model depends on besides the answers."""
        parts = (encoder_key, self.control.name, self.fields, self.control.labels, self.names)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]

    def latest_suggestion(self, task: Task) -> list[ResultItem] | None:
        """What the task is pre-filled with; None if that names a label or tag which the config has lost."""
        items = next((row.items for row in reversed(our_rows(task))), [])
        fits = (
            chosen_label(items, self.control) in self.control.labels and items[0].get("to_name") == self.control.to_name
        )
        return items if fits or not items else None

    def read(self, task: Task, settings: ProjectSettings) -> Reading | None:
        """None for a task without text."""
        text = shown_text(task.data, self.fields)
        if not text:
            return None
        content = content_of(text)
        if served_blind(task):
            return Reading(text, content, Lane.AUDIT)
        # Only an untouched task can be set aside: labels from before we came train the model.
        audit_share = 0 if task.annotations or our_rows(task) else settings.audit_share
        return Reading(text, content, lane_of(content, audit_share=audit_share, random_share=settings.random_share))


@lru_cache(maxsize=256)
def find_question(label_config: str) -> tuple[Question | None, tuple[str, ...]]:
    """The first control that we can suggest for, and a sentence on each one that gets no suggestions."""
    try:
        controls = parse_config(label_config).controls
    except InputError as error:
        return None, (str(error),)
    question = None
    notes = []
    for control in controls:
        if question is None and control.shown and not _obstacle(control):
            question = Question(control, control.shown.fields)
        else:
            reason = _obstacle(control) or "only one control of a project gets them"
            notes.append(f'No suggestions for "{control.name}": {reason}.')
    if not controls:
        notes.append("No suggestions: the project asks no question yet. Add one under Settings → Labeling Interface.")
    return question, tuple(notes)


def _obstacle(control: Control) -> str | None:
    if not control.is_single_choice:
        return "labelproof suggests for single-choice Choices only"
    if control.conditional:
        return "it is shown only after another answer"
    if len(control.choices) < 2:
        return "the labelling config lists fewer than two choices"
    if control.shown is None or control.shown.tag != "text" or not control.shown.fields:
        return "it is not about a Text tag"
    if control.shown.from_url:
        return "its text is loaded from a URL"
    return None
