"""Rules as the settings file gives them."""

import re

from msgspec import Struct


class TextRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Votes for `label` where a text holds any of the keywords, or matches the pattern."""

    label: str | int
    keywords: tuple[str, ...] = ()
    pattern: str = ""
    name: str = ""

    def __post_init__(self) -> None:
        if not (self.keywords or self.pattern):
            raise ValueError(f"The rule for {self.label!r} needs keywords or a pattern")
        if not all(keyword.strip() for keyword in self.keywords) or not str(self.label).strip():
            raise ValueError(f"The rule {self.title!r} has an empty label or keyword")
        if "\b" in self.pattern:
            raise ValueError(f"In double quotes, \\b is a backspace. Put the pattern {self.title!r} in single quotes")
        try:
            re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"The pattern of the rule {self.title!r} is not valid: {error}") from error

    @property
    def title(self) -> str:
        words = ", ".join(filter(None, [*self.keywords, self.pattern]))
        return self.name or (words if len(words) <= 40 else f"{words[:39]}…")
