"""The parts of a task's data that a learner reads."""

import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from active_learning.lanes import content_of, exact_content
from ls_bridge.markup import visible_text
from ls_bridge.results import exact_text, look_up

LONGEST_TAGGED = 200_000
"""Characters. A longer text gets no suggestion."""


class Form(StrEnum):
    TEXT = "text"
    MARKUP = "markup"
    TAGGED = "tagged"
    """Text with spans in it, where each character counts."""
    IMAGE = "image"
    DATA = "data"
    """Anything that only another backend reads."""


class Field(NamedTuple):
    name: str
    form: Form
    is_link: bool
    models: tuple[str, ...] = ()
    """Those that look at an image. Under others it is fetched again, since no image is kept."""

    def value(self, data: Mapping[str, Any]) -> str:
        if self.form is Form.DATA:
            return "" if (held := look_up(data, self.name)) in (None, "") else json.dumps(held, sort_keys=True)
        return exact_text(data, self.name) or ""

    def plain(self, text: str) -> str:
        if self.form is Form.TAGGED:
            return text if len(text) <= LONGEST_TAGGED and text.strip() else ""
        return visible_text(text.strip()) if self.form is Form.MARKUP else text.strip()

    def content(self, plain: str) -> int:
        return exact_content(as_bytes(plain)) if self.is_exact else content_of(plain)

    @property
    def is_exact(self) -> bool:
        """Whether values that differ in case or spacing alone may need different answers."""
        return self.form in (Form.TAGGED, Form.DATA)


class Link(NamedTuple):
    address: str
    field: Field

    @property
    def key(self) -> str:
        """Short, though an address can hold a whole image, and free of the signature that one may carry."""
        return f"{self.field.form}:{exact_content(as_bytes(' '.join([*self.field.models, self.address]))):x}"


class Fetched(NamedTuple):
    content: int
    text: str | None
    """None for an image, and for a text that has left the cache."""


def as_bytes(text: str) -> bytes:
    """JSON can hold half a character. It becomes a question mark, which keeps the offsets."""
    return text.encode(errors="replace")
