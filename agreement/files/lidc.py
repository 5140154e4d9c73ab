"""LIDC's outlines of lung nodules: for each scan and reader, nodules as stacks of contours."""

import msgspec
import numpy as np
from msgspec import Struct

from agreement.regions.shapes.polygons import Volumes
from agreement.regions.table import Regions
from agreement.study import Drawing, Study
from ls_bridge.errors import InputError
from ls_bridge.regions import is_frame


class _Contour(Struct, gc=False):
    z_position: float
    points: list[tuple[float, float]]
    inclusion: bool = True


class _Nodule(Struct, gc=False):
    contours: list[_Contour]


class _Scan(Struct, gc=False):
    width: float
    height: float
    annotators: dict[str, list[_Nodule]]


def study_of_lidc(title: str, entry: msgspec.Raw) -> Study:
    try:
        scans = msgspec.json.decode(entry, type=dict[str, _Scan], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"It is not LIDC's JSON as it should be written: {error}.") from error
    items: list[str] = []
    readers, sheet, volumes, sizes = [], [], [], []
    for name, scan in scans.items():
        if not is_frame(scan.width, scan.height):
            raise InputError(f"Scan {name} needs a width and a height above 0.")
        # Slices are counted from a scan's first outlined one, so that calibration can lay two scans over each other.
        depths = {row.z_position for own in scan.annotators.values() for nodule in own for row in nodule.contours}
        slices = {depth: number for number, depth in enumerate(sorted(depths))}
        for reader, nodules in scan.annotators.items():
            for nodule in nodules:
                volumes.append([(slices[row.z_position], row.points, not row.inclusion) for row in nodule.contours])
                sheet.append(len(items))
                sizes.append((scan.width, scan.height))
            items.append(name)
            readers.append(reader)
    shapes = Volumes(volumes, np.array(sizes).reshape(-1, 2))
    regions = Regions.from_sheets(items, readers, sheet, ["nodule"] * len(sheet), shapes)
    frames = {name: (scan.width, scan.height) for name, scan in scans.items()}
    return Study(title, (), drawings=(Drawing("nodules", regions, frames=frames),))
