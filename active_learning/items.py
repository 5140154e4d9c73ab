"""Where a pool keeps its items."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from active_learning.features import Packed


class Items(Mapping[int, Packed]):
    """By content. They may lie in a database, so ask for many at once, and never walk through them all."""

    @abstractmethod
    def update(self, items: Any, /) -> None:
        """Add or replace items, given as for a dict."""

    def fetch(self, contents: Iterable[int]) -> list[Packed]:
        return [self[content] for content in contents]

    def among(self, contents: Iterable[int]) -> set[int]:
        """Those that have an item."""
        return {content for content in contents if content in self}

    def some(self, size: int) -> list[int]:
        """All contents, or at least so many, picked with no regard to their items."""
        return list(self)


class ItemsInMemory(dict[int, Packed], Items):
    pass
