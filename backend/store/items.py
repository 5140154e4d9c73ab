"""A project's items as its learner sees them: in the store, whichever process saved them, behind a bounded cache."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Engine, select

from active_learning.features import Packed
from active_learning.items import Items
from backend.store.models import load_vectors, save_vectors
from backend.store.rows import in_steps, item_key
from backend.store.schema import vectors
from backend.store.tallies import load_stamps, load_tally

_CACHED_BYTES = 64_000_000
_BYTES_FOR_AN_ENTRY = 200


class StoredItems(Items):
    """Safe to share between threads."""

    def __init__(self, engine: Engine, project_id: int, key: str, *, room: int = _CACHED_BYTES) -> None:
        self._engine, self._project_id, self._key, self._room = engine, project_id, key, room
        self._contents = select(vectors.c.content).where(vectors.c.project == project_id, vectors.c.encoder == key)
        self._lock = threading.Lock()
        self._cache: OrderedDict[int, Packed] = OrderedDict()
        self._replaced = 0
        self.cached_bytes = 0

    def __len__(self) -> int:
        return load_tally(self._engine, self._project_id).items[item_key(self._key)]

    def __iter__(self) -> Iterator[int]:
        with self._engine.connect() as connection:
            return iter(connection.scalars(self._contents).all())

    def __getitem__(self, content: int) -> Packed:
        return self.fetch([content])[0]

    def update(self, items: Any, /) -> None:
        if new := dict(items):
            save_vectors(self._engine, self._project_id, self._key, new)

    def fetch(self, contents: Iterable[int]) -> list[Packed]:
        wanted = list(map(int, contents))
        replaced = load_stamps(self._engine, self._project_id).replaced
        with self._lock:
            if replaced != self._replaced:
                self._cache, self._replaced, self.cached_bytes = OrderedDict(), replaced, 0
            found = {content: self._cache[content] for content in wanted if content in self._cache}
        found.update(load_vectors(self._engine, self._project_id, self._key, list(set(wanted) - found.keys())))
        with self._lock:
            if replaced == self._replaced:
                self._remember(found)
        return [found[content] for content in wanted]

    def among(self, contents: Iterable[int]) -> set[int]:
        wanted = set(contents)
        found = {content for content in wanted if content in self._cache}
        with self._engine.connect() as connection:
            for some in in_steps(sorted(wanted - found)):
                found.update(connection.scalars(self._contents.where(vectors.c.content.in_(some))))
        return found

    def some(self, size: int) -> list[int]:
        # Contents are hashes, and the audit lane has the lowest.
        with self._engine.connect() as connection:
            return list(connection.scalars(self._contents.order_by(vectors.c.content.desc()).limit(size)))

    def _remember(self, items: dict[int, Packed]) -> None:
        for content, item in items.items():
            if self._cache.pop(content, None) is None:
                self.cached_bytes += len(item) + _BYTES_FOR_AN_ENTRY
            self._cache[content] = item
        while self.cached_bytes > self._room:
            self.cached_bytes -= len(self._cache.popitem(last=False)[1]) + _BYTES_FOR_AN_ENTRY
