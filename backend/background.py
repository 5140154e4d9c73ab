"""Work that may take long or hang on another server, and so must not keep a process from ending."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def in_background(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Python waits at exit for an executor's threads, and not for this one."""
    future = Future[T]()
    threading.Thread(target=_settle, args=[future, partial(work, *args, **kwargs)], daemon=True).start()
    return future


def at_once(work: Callable[[], T]) -> Future[T]:
    """The same in this thread, for work that is small this time."""
    _settle(future := Future[T](), work)
    return future


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
