"""The kinds of control that get suggestions. A new one is a class with the methods of `Kind`, and a line here."""

from collections.abc import Callable

from backend.kinds.base import Kind
from backend.kinds.boxes import Boxing
from backend.kinds.options import Choosing, Rating
from backend.kinds.spans import Tagging
from backend.means import Means
from ls_bridge.config import Control

KINDS: dict[tuple[str, str], Callable[[Control, str, Means], Kind]] = {
    ("choices", "text"): Choosing,
    ("choices", "hypertext"): Choosing,
    ("choices", "image"): Choosing,
    ("taxonomy", "text"): Choosing,
    ("taxonomy", "hypertext"): Choosing,
    ("taxonomy", "image"): Choosing,
    ("rating", "text"): Rating,
    ("rating", "hypertext"): Rating,
    ("rating", "image"): Rating,
    ("labels", "text"): Tagging,
    ("rectanglelabels", "image"): Boxing,
}
"""By the control's tag and the tag that it is about."""
