"""The kinds of control that get suggestions. A new one is a class with the methods of `Kind`, and a line here."""

from collections.abc import Callable

from backend.kinds.base import Kind
from backend.kinds.options import Choosing, Rating
from ls_bridge.config import Control

KINDS: dict[tuple[str, str], Callable[[Control, str], Kind]] = {
    ("choices", "text"): Choosing,
    ("choices", "hypertext"): Choosing,
    ("taxonomy", "text"): Choosing,
    ("taxonomy", "hypertext"): Choosing,
    ("rating", "text"): Rating,
    ("rating", "hypertext"): Rating,
}
"""By the control's tag and the tag that it is about. Each is made from the control and the lead's unclear label."""
