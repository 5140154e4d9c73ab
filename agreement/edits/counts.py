"""What became of a suggestion, in numbers."""

from collections.abc import Iterable

from msgspec import Struct, structs


class Counts(Struct, frozen=True, gc=False):
    """The fate of what one control suggested. Each answer, ticked choice or region is counted once."""

    kept: int = 0
    changed: int = 0
    """Single answers that were given another value."""
    moved: int = 0
    """Regions with the same class and another place or outline."""
    relabelled: int = 0
    """Regions with another class, moved or not."""
    deleted: int = 0
    added: int = 0

    @property
    def edited(self) -> bool:
        return bool(self.changed or self.moved or self.relabelled or self.deleted or self.added)


class Edits(Struct, frozen=True, gc=False):
    edited: bool
    controls: dict[str, Counts]
    """Only the controls for which something was suggested."""


def total(counts: Iterable[Counts]) -> Counts:
    """
    >>> total([Counts(kept=2), Counts(kept=1, added=1)])
    Counts(kept=3, changed=0, moved=0, relabelled=0, deleted=0, added=1)
    """
    return Counts(*map(sum, zip(*map(structs.astuple, counts), strict=True)))
