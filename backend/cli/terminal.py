"""Printing results. Users' text never steers the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agreement.report.records import Section


def plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def print_json(found: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(found)).decode())


def show(found: object, sections: Iterable["Section"], *, as_json: bool) -> None:
    """The figures as JSON, or the same in words."""
    if as_json:
        print_json(found)
        return
    from rich.console import Console

    from agreement.report.terminal import show_section

    console = Console()
    for place, section in enumerate(sections):
        console.print(end="\n" if place else "")
        show_section(section, console)
