"""The table of who drew which regions on which item."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from agreement.coding import MISSING, Codes, distinct, encode
from agreement.regions.shapes.base import Geometry, Shapes
from agreement.regions.shapes.boxes import Boxes, Spans
from agreement.regions.shapes.custom import Custom
from agreement.regions.shapes.masks import Masks, Runs
from agreement.regions.shapes.poses import Poses
from ls_bridge.errors import InputError

UNLABELLED = "(no label)"


@dataclass(frozen=True, repr=False)
class Regions:
    """The regions drawn for one question. Make it with `Regions.from_rows`, or take it from `read_files`.

    A sheet is one annotator's pass over one item, and may be empty. `item` and `annotator` run over sheets, sorted
    by item, annotator and pass. `sheet`, `label` and `shape` run over regions, sorted by sheet.
    """

    item: Codes
    annotator: Codes
    sheet: Codes
    label: Codes
    shape: Codes
    """Each region's row in `shapes`, which is its place in the input."""
    shapes: Shapes
    items: Sequence[Any]
    annotators: Sequence[Any]
    labels: Sequence[Any]
    arrival: Codes | None = None
    """For data that keeps growing, the order in which sheets came to be compared."""

    @classmethod
    def from_rows(
        cls, rows: Iterable[tuple[Any, Any, Any, Any]], geometry: Geometry | Callable[[Any, Any], float] = "box"
    ) -> Self:
        """Read rows of item, annotator, label and shape. A shape of None says that the annotator found nothing.

        In place of a geometry, pass a symmetric function that gives two shapes of any kind a similarity from 0 to 1.

        >>> Regions.from_rows([("a.jpg", "ana", "cat", (0.1, 0.1, 0.3, 0.2)), ("a.jpg", "ben", None, None)])
        <Regions: 1 from 2 annotators on 1 items, box>
        """
        table = list(rows)
        if any(len(row) != 4 for row in table):
            raise InputError("Each row needs four entries: item, annotator, label and shape.")
        (item, items), (annotator, annotators) = (encode([row[part] for row in table]) for part in range(2))
        if len(blank := np.flatnonzero((item == MISSING) | (annotator == MISSING))):
            raise InputError(f"Row {blank[0] + 1} lacks its item or its annotator.")
        keys, sheet = distinct(item * len(annotators) + annotator)
        drawn = [place for place, row in enumerate(table) if row[3] is not None]
        return cls.from_sheets(
            [items[code] for code in (keys // max(len(annotators), 1)).tolist()],
            [annotators[code] for code in (keys % max(len(annotators), 1)).tolist()],
            sheet[drawn],
            [table[place][2] for place in drawn],
            _shapes([table[place][3] for place in drawn], geometry),
        )

    @classmethod
    def from_sheets(
        cls,
        items: Sequence[Any],
        annotators: Sequence[Any],
        sheet: Sequence[int] | Codes,
        labels: Sequence[Any],
        shapes: Shapes,
        arrival: Codes | None = None,
    ) -> Self:
        """`items` and `annotators` describe the sheets, earlier passes first; the rest describe the regions."""
        (item, item_names), (annotator, names), (label, classes) = encode(items), encode(annotators), encode(labels)
        if (label == MISSING).any():
            label, classes = np.where(label == MISSING, len(classes), label), [*classes, UNLABELLED]
        order = np.lexsort((annotator, item))
        place = np.argsort(order)[np.asarray(sheet, dtype=np.int64)]
        rows = np.argsort(place, kind="stable")
        columns = item[order], annotator[order], place[rows], label[rows], rows
        return cls(*columns, shapes, item_names, names, classes, None if arrival is None else arrival[order])

    def __repr__(self) -> str:
        return (
            f"<Regions: {len(self.label)} from {len(self.annotators)} annotators "
            f"on {len(self.items)} items, {self.shapes.geometry}>"
        )

    @cached_property
    def size(self) -> Codes:
        """The number of sheets of each item."""
        return np.bincount(self.item, minlength=len(self.items))

    @cached_property
    def first_sheet(self) -> Codes:
        return np.cumsum(self.size) - self.size

    @cached_property
    def drawn(self) -> Codes:
        """The number of regions on each sheet."""
        return np.bincount(self.sheet, minlength=len(self.item))

    @cached_property
    def first_region(self) -> Codes:
        return np.cumsum(self.drawn) - self.drawn

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """Only these sheets. Items, annotators and labels keep their codes."""
        if keep.all():
            return self
        rows = keep[self.sheet]
        return replace(
            self,
            item=self.item[keep],
            annotator=self.annotator[keep],
            sheet=(np.cumsum(keep) - 1)[self.sheet[rows]],
            label=self.label[rows],
            shape=self.shape[rows],
            arrival=None if self.arrival is None else self.arrival[keep],
        )

    def shared(self) -> Self:
        """Only the items with two sheets or more."""
        return self.where(self.size[self.item] > 1)

    def latest(self) -> Self:
        """Only each annotator's last pass over an item."""
        return self.where(np.diff(self.item * len(self.annotators) + self.annotator, append=-1) != 0)

    def repeats(self) -> Self:
        """The passes that an annotator made over one item, as the sheets of an item of their own."""
        keys, item = distinct(self.item * len(self.annotators) + self.annotator)
        names = [self.items[code] for code in (keys // max(len(self.annotators), 1)).tolist()]
        return replace(self, item=item, items=names).shared()


def _shapes(shapes: list[Any], geometry: Geometry | Callable[[Any, Any], float]) -> Shapes:
    if callable(geometry):
        return Custom(shapes, geometry)
    if not all(hasattr(shape, "__len__") for shape in shapes):
        raise InputError(f"The shape of a {geometry} is a list or an array.")
    if geometry in ("polygon", "volume"):
        from agreement.regions.shapes.polygons import Volumes, polygons  # shapely loads only where it is needed

        return Volumes(shapes) if geometry == "volume" else polygons([[ring] for ring in shapes])
    if geometry == "mask":
        return Masks([_runs(np.asarray(mask, dtype=bool)) for mask in shapes])
    plain: dict[str, Callable[[list[Any]], Shapes]] = {"box": Boxes, "span": Spans, "keypoints": Poses}
    if geometry not in plain:
        raise InputError(f"There is no geometry {geometry!r}. Choose box, polygon, mask, keypoints, span or volume.")
    return plain[geometry](shapes)


def _runs(mask: NDArray[np.bool_]) -> Runs:
    if mask.ndim != 2 or not mask.size:
        raise InputError("A mask is an array of the image's height and width.")
    return Runs(np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)), *mask.shape)
