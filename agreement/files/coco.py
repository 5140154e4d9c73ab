"""COCO files: one in which each annotation names its rater, or one from each annotator."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from agreement.coding import Floats, total
from agreement.regions.fusion import Fused
from agreement.regions.shapes.base import Shapes, coordinates
from agreement.regions.shapes.boxes import Boxes
from agreement.regions.shapes.masks import Masks, Runs
from agreement.regions.shapes.poses import Poses
from agreement.regions.table import Regions
from agreement.study import Drawing, Study
from agreement.wording import counted, listed
from ls_bridge.errors import InputError
from ls_bridge.regions import is_frame

Id = int | str

_FIELDS = {"keypoints": "keypoints", "polygon": "segmentation", "box": "bbox"}
_FOLDER_AND_UPLOAD = re.compile(r"^(?:.*[/\\])?(?:[0-9a-f]{8}-)?")
_LONGEST_SIDE = 250_000


class _Image(Struct, gc=False):
    id: Id
    width: float
    height: float
    file_name: str = ""
    rater_list: list[Id] | dict[str, list[Id]] | None = None


class _Mask(Struct, gc=False):
    size: tuple[int, int]
    counts: list[float] | str


class _Annotation(Struct, gc=False, omit_defaults=True):
    image_id: Id
    category_id: Id | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: list[list[float]] | _Mask | None = None
    keypoints: list[float] | None = None
    rater_id: Id | None = None
    session_id: Id | None = None


class _Category(Struct):
    id: Id
    name: Id


class Coco(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def parse_coco(entry: msgspec.Raw) -> Coco:
    try:
        coco = msgspec.json.decode(entry, type=Coco, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"It is not COCO as it should be written: {error}.") from error
    if flat := [image for image in coco.images if not is_frame(image.width, image.height)]:
        raise InputError(f"Image {flat[0].id} needs a width and a height above 0.")
    if len({str(image.id) for image in coco.images}) < len(coco.images):
        raise InputError("Two images have the same id. Give each its own.")
    return coco


def study_of_coco(title: str, files: Mapping[str, Coco], geometry: str | None, *, compared: bool = True) -> Study:
    """`files` are by the name of their annotator, which counts where annotations name no rater.

    Unless the regions are to be `compared`, a single file need not name raters.
    """
    geometry, notes = _geometry([row for coco in files.values() for row in coco.annotations], geometry)
    sheets: dict[tuple[str, str, str], int] = {}
    images: dict[str, _Image] = {}
    sizes: dict[int, tuple[float, float]] = {}
    rows: list[_Annotation] = []
    sheet: list[int] = []
    labels: list[str | None] = []
    for (owner, coco), names in zip(files.items(), _image_names(list(files.values())), strict=True):
        rated = any(row.rater_id is not None for row in coco.annotations)
        if rated and any(row.rater_id is None for row in coco.annotations):
            raise InputError("Some annotations have a rater_id and some have none. Give one to each.")
        by_file = not rated and (len(files) > 1 or not compared)
        if not rated and not by_file and (coco.annotations or not any(image.rater_list for image in coco.images)):
            raise InputError("Its annotations have no rater_id. Add that, or give one file for each annotator.")
        named = {str(image.id): (name, image) for image, name in zip(coco.images, names, strict=True)}
        for name, image in named.values():
            images.setdefault(name, image)
            for rater, session in [(owner, "")] if by_file else _passes(image):
                sheets.setdefault((name, rater, session), len(sheets))
        classes = {str(category.id): str(category.name) for category in coco.categories}
        strays = 0
        for row in coco.annotations:
            if (found := named.get(str(row.image_id))) is None:
                strays += 1
            elif getattr(row, _FIELDS[geometry]):
                name, image = found
                session = "" if row.session_id is None or isinstance(image.rater_list, list) else str(row.session_id)
                if not session and isinstance(image.rater_list, dict):
                    raise InputError(f"Image {image.id} lists sessions, so each of its annotations needs a session_id.")
                place = sheets.setdefault((name, str(row.rater_id) if rated else owner, session), len(sheets))
                sizes[place] = image.width, image.height
                sheet.append(place)
                rows.append(row)
                labels.append(None if row.category_id is None else classes.get(key := str(row.category_id), key))
        if strays:
            notes.append(f"Left out: {counted(strays, 'annotation')} of images that the file does not list.")
        if rated and any(image.rater_list is None for image in coco.images):
            notes.append("Without a rater_list, nobody is known to have looked at an image and drawn nothing.")
    keys = list(sheets)
    order = sorted(range(len(keys)), key=lambda place: (len(keys[place][2]), keys[place][2]))
    size = np.array([sizes.get(place, (1, 1)) for place in range(len(keys))], dtype=np.float64).reshape(-1, 2)[sheet]
    items, annotators = ([keys[place][part] for place in order] for part in range(2))
    regions = Regions.from_sheets(items, annotators, np.argsort(order)[sheet], labels, _shapes(rows, geometry, size))
    frames = {name: (image.width, image.height) for name, image in images.items()}
    write = partial(_as_coco, images, rows, list(files.values()))
    return Study(title, (), drawings=(Drawing("regions", regions, {}, tuple(notes), frames, write=write),))


def _geometry(rows: Sequence[_Annotation], asked: str | None) -> tuple[str, list[str]]:
    """The one asked for, or the most detailed that every annotation has."""
    having = {name: sum(1 for row in rows if getattr(row, field)) for name, field in _FIELDS.items()}
    if not any(row.keypoints and any(row.keypoints) for row in rows):
        having["keypoints"] = 0
    chosen = asked or (max(having, key=having.__getitem__) if rows else "box")
    if chosen not in _FIELDS:
        raise InputError(f"There is no geometry {chosen!r}. Choose one of: {', '.join(_FIELDS)}.")
    if rows and not having[chosen]:
        raise InputError(f"No annotation has {_FIELDS[chosen] if asked else 'a bbox, a segmentation or keypoints'}.")
    notes = []
    if not asked and (others := [name for name, count in having.items() if count and name != chosen]):
        notes.append(f"Compared by {_FIELDS[chosen]}. --geometry also takes {listed(others)} for this data.")
    if lacking := len(rows) - having[chosen]:
        notes.append(f"Left out: {counted(lacking, 'annotation')} with no {_FIELDS[chosen]}.")
    return chosen, notes


def _image_names(files: Sequence[Coco]) -> list[list[str]]:
    """Each tool numbers images in its own way, so files are joined on the images' names."""

    def unique(names: list[list[str]]) -> bool:
        return all(all(own) and len(set(own)) == len(own) for own in names)

    whole = [[image.file_name for image in coco.images] for coco in files]
    if len(files) == 1:
        return whole if unique(whole) else [[str(image.id) for image in files[0].images]]
    short = [[_FOLDER_AND_UPLOAD.sub("", name) for name in own] for own in whole]
    if not unique(whole):
        raise InputError("Files are joined on file_name, so each image needs one of its own.")
    return short if unique(short) else whole


def _passes(image: _Image) -> list[tuple[str, str]]:
    if isinstance(image.rater_list, dict):
        return [(rater, str(session)) for rater, sessions in image.rater_list.items() for session in sessions]
    return [(str(rater), "") for rater in image.rater_list or ()]


def _shapes(rows: Sequence[_Annotation], geometry: str, sizes: Floats) -> Shapes:
    if geometry == "box":
        boxes = coordinates([row.bbox for row in rows], (len(rows), 4), "A bbox is x, y, width and height.")
        return Boxes(boxes / np.tile(sizes, 2))
    if geometry == "keypoints":
        return Poses([row.keypoints for row in rows], sizes)
    outlines = [row.segmentation for row in rows]
    masks = Masks([_runs(mask) for mask in outlines if isinstance(mask, _Mask)], by_column=True)
    if len(masks.area) == len(rows):
        return masks
    from agreement.regions.shapes.polygons import polygons

    # Beside polygons, a mask is the polygon that its pixels cover.
    is_mask = np.array([isinstance(outline, _Mask) for outline in outlines])
    rings = map(masks.rings, range(len(masks.area)))
    return polygons(
        [own if isinstance(own, list) else next(rings) for own in outlines], np.where(is_mask[:, None], 1, sizes)
    )


def _runs(mask: _Mask) -> Runs:
    height, width = mask.size
    if not all(0 < side <= _LONGEST_SIDE for side in mask.size):
        raise InputError(f"A run-length mask's sides must be from 1 to {_LONGEST_SIDE:,}, not {height} × {width}.")
    # As floats, counts of any size add up without overflow, and those that fit are exact.
    counts = _unpacked(mask.counts) if isinstance(mask.counts, str) else np.array(mask.counts, dtype=np.float64)
    edges = np.cumsum(counts)
    if len(counts) and (counts.min() < 0 or edges[-1] > height * width):
        raise InputError(f"The counts of a run-length mask do not fit its size, {height} × {width}.")
    return Runs(edges[: len(edges) // 2 * 2].astype(np.int64), width, height)


def _unpacked(text: str) -> Floats:
    """COCO's packed counts: five bits a character, with a sign, and from the fourth on as differences."""
    codes = np.frombuffer(text.encode(), np.uint8) - 48
    is_last = codes & 32 == 0
    owner, place = np.cumsum(is_last) - is_last, np.arange(len(codes))
    first = np.append(0, place[is_last] + 1)
    digits = (codes & 31) - 2.0 * (codes & 16) * is_last
    counts = total(owner, np.ldexp(digits, 5 * np.minimum(place - first[owner], 20)))[: len(first) - 1]
    for start in (1, 2):
        counts[start::2] = np.cumsum(counts[start::2])
    return counts


def _as_coco(
    images: Mapping[str, _Image], rows: Sequence[_Annotation], files: Sequence[Coco], fused: Sequence[Fused]
) -> dict[str, Any]:
    # One file keeps its ids. Those of several files would clash.
    ids = {name: image.id if len(files) == 1 else number for number, (name, image) in enumerate(images.items(), 1)}
    names = [*(str(category.name) for coco in files for category in coco.categories), *(row.label for row in fused)]
    classes: dict[str, Id | None] = {name: number for number, name in enumerate(dict.fromkeys(names), 1)}
    if len(files) == 1:
        classes = {str(category.name): category.id for category in files[0].categories}
        classes |= {region.label: rows[region.source].category_id for region in fused}
    annotations = []
    for number, region in enumerate(fused, 1):
        image, source = images[region.item], msgspec.to_builtins(rows[region.source])
        shape = {field: source[field] for field in _FIELDS.values() if field in source}
        if region.box:
            shape = {"bbox": (np.array(region.box) * ((image.width, image.height) * 2)).round(3).tolist()}
        about = {"id": number, "image_id": ids[region.item], "category_id": classes[region.label], "iscrowd": 0}
        area = {"area": round(shape["bbox"][2] * shape["bbox"][3], 3)} if len(shape.get("bbox", ())) == 4 else {}
        annotations.append(about | shape | area | {"score": region.support})
    return {
        "images": [
            {"id": ids[name], "file_name": image.file_name, "width": round(image.width), "height": round(image.height)}
            for name, image in images.items()
        ],
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
    }


def rated_coco(regions: Regions, frames: Mapping[Any, tuple[float, float]]) -> dict[str, Any]:
    """Boxes as multi-rater COCO. An annotation's id is its place in the input of `regions`, from 1."""
    images = [
        {"id": number, "file_name": name, "width": round(frames[name][0]), "height": round(frames[name][1])}
        | {"rater_list": [regions.annotators[code] for code in regions.annotator[first : first + size]]}
        for number, (name, first, size) in enumerate(
            zip(regions.items, regions.first_sheet, regions.size, strict=True), 1
        )
    ]
    item, bounds = regions.item[regions.sheet], regions.shapes.bounds[:, regions.shape].T
    sizes = np.array([frames[name] * 2 for name in regions.items]).reshape(-1, 4)[item]
    boxes = (np.hstack([bounds[:, :2], bounds[:, 2:] - bounds[:, :2]]) * sizes).round(3)
    columns = regions.shape + 1, item + 1, regions.label + 1, boxes, regions.annotator[regions.sheet]
    annotations = [
        {"id": number, "image_id": image, "category_id": label, "bbox": box, "rater_id": regions.annotators[rater]}
        for number, image, label, box, rater in zip(*(column.tolist() for column in columns), strict=True)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(regions.labels, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}
