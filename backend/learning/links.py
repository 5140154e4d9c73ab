"""Fetching the texts and images that a project's tasks link to, in the background."""

import codecs
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from active_learning.features import Packed
from active_learning.lanes import content_of
from active_learning.text import LONGEST_READ, excerpt
from agreement.wording import counted
from backend.learning.encoding import Encoding
from backend.learning.fields import LONGEST_TAGGED, Fetched, Form, Link, as_bytes
from backend.learning.images import FETCH_SECONDS, MOST_BYTES, ImageModels
from backend.store import linked_texts
from backend.store.mirror import Mirror
from backend.store.schema import NO_CONTENT, tasks
from ls_bridge.errors import LabelproofError
from ls_bridge.fetching import Fetcher, LinkError

AT_ONCE = 8
_MOST_WAITING = 400
_CACHED_CHARACTERS = 200_000_000
_FIRST_RETRY_SECONDS = 60
_LONGEST_RETRY_SECONDS = 3600


class _Failure(NamedTuple):
    reason: str | None
    """None for a task that has no link."""
    pause: float
    retry_at: float


class _Found(NamedTuple):
    fetched: dict[str, Fetched]
    items: dict[int, Packed]


def fetch_text(fetcher: Fetcher, link: Link) -> Fetched:
    """As much of the text as the learner reads. Raises LinkError."""
    body, charset = fetcher.fetch(link.address)
    is_tagged = link.field.form is Form.TAGGED
    # Offsets count the characters that the editor shows, and it reads every file as UTF-8.
    text = body.decode("utf-8-sig", errors="replace") if is_tagged else _decoded(body, charset)
    if is_tagged and len(text) > LONGEST_TAGGED:
        raise LinkError(f"holds over {LONGEST_TAGGED:,} characters")
    if "\0" in text or body.startswith(b"%PDF") or not (text := link.field.plain(text)).strip():
        raise LinkError("holds no text")
    return Fetched(link.field.content(text), text if is_tagged else as_bytes(excerpt(text, LONGEST_READ)).decode())


def _decoded(body: bytes, charset: str | None) -> str:
    for name in ("utf-16" if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig", charset):
        with suppress(LookupError, ValueError):
            return body.decode(name or "cp1252")
    return body.decode(errors="replace")


class Links:
    """A task has no content until all its links are fetched, so lanes and copies go by the text and not the link."""

    def __init__(
        self,
        mirror: Mirror,
        encoding: Encoding,
        fetcher: Fetcher,
        images: ImageModels,
        *,
        room: int = _CACHED_CHARACTERS,
    ) -> None:
        self._mirror, self._encoding, self._question = mirror, encoding, encoding.question
        self._images, self._room = images, room
        self._what = "text" if self._question.is_text else "image"
        self._fetcher = (
            fetcher if self._question.is_text else replace(fetcher, most_bytes=MOST_BYTES, seconds=FETCH_SECONDS)
        )
        self._threads = ThreadPoolExecutor(AT_ONCE)
        self._waiting: dict[int, Future[_Found]] = {}
        self._failed: dict[int, _Failure] = {}
        self.has_mended = False
        """Whether the latest `work` read a task that was queued without its text."""

    @property
    def problem(self) -> str | None:
        reasons = {task: failure.reason for task, failure in self._failed.items() if failure.reason}
        if not reasons:
            return None
        [(commonest, _)] = Counter(reasons.values()).most_common(1)
        example = min(task for task, reason in reasons.items() if reason == commonest)
        return (
            f"No suggestion for {counted(len(reasons), 'task')} whose {self._what} could not be read. "
            f"The link of task {example} {commonest}. Failed links are tried again, at least every hour."
        )

    def work(self, seconds: float) -> bool:
        """Wait at most this long for links, and tell whether any task has yet to be tried."""
        engine, project_id = self._mirror.engine, self._mirror.project.id
        is_full = linked_texts.cached_characters(engine, project_id) > self._room
        if is_full and self._encoding.is_encoded:
            linked_texts.drop_older_half(engine, project_id)
        # Answered tasks first, and then in an order that is unlike the import's, which is often by label.
        most = len(self._failed) + 2 * _MOST_WAITING
        unread = [
            task for has in (True, False) for task in self._mirror.with_item_key(NO_CONTENT, answered=has, limit=most)
        ]
        self._failed = {task: self._failed[task] for task in unread if task in self._failed}
        idle, now = [task for task in unread if task not in self._waiting], time.monotonic()
        due = [task for task in idle if task not in self._failed]
        due += [task for task in idle if task in self._failed and self._failed[task].retry_at < now]
        if not is_full:
            self._start(due[: _MOST_WAITING - len(self._waiting)])
        wait(self._waiting.values(), seconds)
        return not (self._collect() | self._failed.keys()).issuperset(unread)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _start(self, ids: list[int]) -> None:
        for task in self._mirror.find(tasks.c.id.in_(ids)):
            if links := self._question.links(task):
                self._waiting[task.id] = self._threads.submit(self._fetch, links)
            else:
                self._fail(task.id, None)

    def _fetch(self, links: dict[str, Link]) -> _Found:
        with self._mirror.engine.connect() as connection:
            known = linked_texts.load_texts(connection, self._mirror.project.id, links)
        found = _Found(known, {})
        for key, link in ((key, link) for key, link in links.items() if key not in known):
            if link.field.form is Form.IMAGE:
                content, item = self._images.look(self._fetcher, link.address, self._question)
                found.fetched[key], found.items[content_of(str(content))] = Fetched(content, None), item
            else:
                found.fetched[key] = fetch_text(self._fetcher, link)
        return found

    def _collect(self) -> set[int]:
        read, (fetched, items) = set(), _Found({}, {})
        for task in [task for task, future in self._waiting.items() if future.done()]:
            try:
                found = self._waiting.pop(task).result()
            except LinkError as error:
                self._fail(task, str(error))
            except LabelproofError:
                self._fail(task, "needs Label Studio, which did not accept our token just then")
            except Exception as error:  # whatever one link causes must cost that task alone
                self._fail(task, f"made labelproof fail with {type(error).__name__}")
            else:
                fetched, items = fetched | found.fetched, items | found.items
                read.add(task)
                self._failed.pop(task, None)
        self.has_mended = bool(read) and self._mirror.count(tasks.c.id.in_(read), tasks.c.score.is_not(None)) > 0
        if read:
            self._encoding.keep(items)  # first, since a link with its content is not fetched again
            linked_texts.save_texts(self._mirror.engine, self._mirror.project.id, fetched)
            self._mirror.derive_again(tasks.c.id.in_(read))
        return read

    def _fail(self, task: int, reason: str | None) -> None:
        before = self._failed.get(task)
        pause = min(2 * before.pause, _LONGEST_RETRY_SECONDS) if before else _FIRST_RETRY_SECONDS
        self._failed[task] = _Failure(reason, pause, time.monotonic() + pause)
