"""What the flag and the anchoring estimate know of a project's answers."""

from msgspec import Struct


class Observation(Struct, frozen=True, kw_only=True, gc=False):
    """One person's answer to one task, beside the suggestion for it."""

    annotator: int
    task: int
    time: float
    differs: bool
    """Whether the answer is not the suggestion. On a canary that is a catch."""
    shown: bool = True
    """False where the suggestion was withheld, so that the answer is blind."""
    lane: str | None = None
    """None for a suggestion that we did not make."""
    confidence: float | None = None
    """The model's own chance that the suggestion is right, which may be miscalibrated."""
    model: int | None = None
    seconds: float | None = None
