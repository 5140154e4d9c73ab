"""A bar for work that can take minutes. It shows only on a terminal, and leaves nothing behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress_bar(title: str, total: int, *, is_wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes how many more are done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    is_shown = is_wanted and console.is_terminal
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not is_shown) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))
