"""Giving a project's tasks their items."""

import time
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from more_itertools import sliced
from sqlalchemy import ColumnElement

from active_learning.features import Packed
from active_learning.text import Encoder
from backend.learning.question import Question, Reading
from backend.store.items import StoredItems
from backend.store.mirror import Mirror
from backend.store.rows import item_key
from backend.store.schema import NO_CONTENT, tasks
from ls_bridge.records import Task

_ENCODING_STEP = 50
_MOST_PER_ROUND = 4000

Shard = tuple[int, int]
"""The kth of n parts of a project's contents, from 0."""


class Encoding:
    """All that it knows is in the store, so several processes can share the work."""

    def __init__(self, mirror: Mirror, question: Question, encoder: Encoder, encoder_key: str) -> None:
        self.question = question
        self._mirror, self._encoder, self._key = mirror, encoder, question.key(encoder_key)
        self.items = StoredItems(mirror.engine, mirror.project.id, self._key)

    @property
    def encoded(self) -> int:
        return len(self.items)

    @property
    def is_encoded(self) -> bool:
        """Whether every text has its vector."""
        return not self._other_keys()

    @property
    def has_vector(self) -> ColumnElement[bool]:
        """A condition on the `tasks` table."""
        return tasks.c.item_key == item_key(self._key)

    def unencoded(self, limit: int, *, answered: bool, shard: Shard = (0, 1)) -> list[int]:
        """The first tasks, in a fixed random order, that have a content and no item. Copies fall in one shard."""
        in_shard = tasks.c.content % shard[1] == shard[0]
        found: list[int] = []
        for key in self._other_keys():
            found += self._mirror.with_item_key(key, in_shard, answered=answered, limit=limit - len(found))
        return found

    def encode_some(self, seconds: float, shard: Shard = (0, 1)) -> bool:
        """Encode new texts for about this long, and tell whether any are left. Other items come by `keep` alone."""
        if not self.question.is_text:
            return False
        deadline = time.monotonic() + seconds
        # Labelled texts come first, but the queue needs some open ones from the start.
        labelled, unlabelled = (self.unencoded(_MOST_PER_ROUND, answered=has, shard=shard) for has in (True, False))
        turns = zip_longest(labelled[0::3], labelled[1::3], labelled[2::3], unlabelled)
        waiting = [task_id for turn in turns for task_id in turn if task_id is not None]
        for step, some in enumerate(sliced(waiting, _ENCODING_STEP)):
            if step and time.monotonic() > deadline:
                return True
            lacking = tasks.c.id.in_(some) & ~self.has_vector
            self.read(self._mirror.find(lacking))
            self._mirror.derive_again(lacking)  # what still lacks an item has the content of an earlier config
        return _MOST_PER_ROUND in (len(labelled), len(unlabelled))

    def read(self, page: Sequence[Task]) -> list[Reading | None]:
        """Read tasks, and make sure that each reading has a vector."""
        readings = self._mirror.read(page)
        encoded = self.items.among(found.content for found in readings if found)
        new = {found.content: found for found in readings if found and found.text and found.content not in encoded}
        if new and self.question.is_text:
            self.keep(dict(zip(new, self.question.describe(self._encoder, list(new.values())), strict=True)))
            encoded.update(new)
        lost = [task for task, found in zip(page, readings, strict=True) if found and found.content not in encoded]
        if lost and self.question.has_links:
            self._mirror.forget_links(lost)
        return [found if found and found.content in encoded else None for found in readings]

    def keep(self, items: Mapping[int, Packed]) -> None:
        """Store items by content, in place of any earlier ones."""
        self.items.update(items)

    def vector(self, content: int) -> Packed:
        return self.items[content]

    def _other_keys(self) -> list[int]:
        """The item keys of the tasks that have yet to be encoded."""
        return sorted(self._mirror.tally.by_item_key.keys() - {NO_CONTENT, item_key(self._key)})
