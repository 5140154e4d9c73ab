"""YOLO labels: a folder for each annotator, with a text file for each image."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from agreement.files import grid
from agreement.regions.shapes.base import Shapes
from agreement.regions.shapes.boxes import Boxes
from agreement.regions.table import Regions
from agreement.study import Drawing, Study
from ls_bridge.errors import InputError
from ls_bridge.regions import corners

_PICTURES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_NOT_LABELS = re.compile(r"classes|train|val|valid|test|readme.*", re.IGNORECASE)
_PARTS_OF_A_SET = {"images", "labels", "train", "val", "valid", "test"}
_SESSION = re.compile(r"_S(\d+)$")
_UPLOAD = re.compile(r"^[0-9a-f]{8}-")


def study_of_yolo(title: str, folders: Sequence[Path]) -> Study:
    """One folder holds the annotators' folders. `ana_S2` is Ana's second pass."""
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    if len(folders) == 1:
        folders = [inner for inner in sorted(folders[0].iterdir()) if inner.is_dir() and inner.name[0] not in "._"]
        folders = [folder for folder in folders if folder.name not in _PARTS_OF_A_SET]
    if len(folders) < 2:
        raise InputError("YOLO labels need a folder for each annotator. Name those folders, or the one around them.")
    by_name = len({folder.name for folder in folders}) == len(folders)
    items: list[str] = []
    annotators, sheet, labels, lines = [], [], [], []
    for folder in sorted(folders, key=lambda folder: int(found[1]) if (found := _SESSION.search(folder.name)) else 0):
        classes = _classes(folder) or _classes(folder.parent)
        for image, file in _label_files(folder).items():
            for number, line in enumerate(_text(file).splitlines() if file else (), 1):
                if words := line.split():
                    kind, numbers = _line(words, f"{file}, line {number}")
                    labels.append(classes.get(kind, str(kind)))
                    lines.append(numbers)
                    sheet.append(len(items))
            items.append(image)
            annotators.append(_SESSION.sub("", folder.name if by_name else str(folder)))
    regions = Regions.from_sheets(items, annotators, sheet, labels, _shapes(lines))
    return Study(title, (), drawings=(Drawing("regions", regions),))


def _text(file: Path) -> str:
    try:
        return grid.decode(grid.read_bytes(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _classes(folder: Path) -> dict[int, str]:
    for file in (folder / "classes.txt", folder / "labels" / "classes.txt", folder / "obj.names"):
        if file.is_file():
            return {number: name.strip() for number, name in enumerate(_text(file).splitlines()) if name.strip()}
    if not (file := folder / "data.yaml").is_file():
        return {}
    text = _text(file)
    try:
        # This loader leaves `no` and `null` as words. It merges no aliases, which a few lines can make billions of.
        names = yaml.load(text, yaml.BaseLoader).get("names", [])
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in numbered}
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{file} does not list the classes under `names`.") from error


def _label_files(folder: Path) -> dict[str, Path | None]:
    """Each image's labels. A picture with no text file is one on which the annotator found nothing."""
    files = [file for file in sorted(folder.rglob("[!.]*")) if file.is_file()]
    texts = [file for file in files if file.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(file.stem)]
    found: dict[str, Path | None] = {file.stem: None for file in files if file.suffix.lower() in _PICTURES}
    for file in texts:
        if earlier := found.get(file.stem):
            raise InputError(f"{earlier} and {file} name the same image. Give the images different names.")
        found[file.stem] = file
    if not found:
        raise InputError(f"{folder} holds no YOLO label files. If it holds other kinds of file, name those.")
    short = {_UPLOAD.sub("", name): file for name, file in found.items()}
    return short if len(short) == len(found) else found


def _line(words: Sequence[str], where: str) -> tuple[int, list[float]]:
    """The class, and a box's x, y, width and height or a polygon's corners."""
    try:
        kind, numbers = int(float(words[0])), [float(word) for word in words[1:]]
    except (ValueError, OverflowError):
        kind, numbers = 0, []
    numbers = numbers[:4] if len(numbers) == 5 else numbers  # the fifth is a detector's confidence
    if len(numbers) < 4 or len(numbers) % 2 or not all(-1 < number < 2 for number in numbers):
        raise InputError(f"{where} is not a class and then a box or a polygon, in fractions of the image's sides.")
    if len(numbers) == 4:
        numbers[:2] = numbers[0] - numbers[2] / 2, numbers[1] - numbers[3] / 2
    return kind, numbers


def _shapes(lines: Sequence[list[float]]) -> Shapes:
    if all(len(numbers) == 4 for numbers in lines):
        return Boxes(lines)
    from agreement.regions.shapes.polygons import polygons

    return polygons([[corners(*numbers) if len(numbers) == 4 else numbers] for numbers in lines])
