"""Telling what kind of file each is, and making one study of them."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import msgspec

from agreement.answers import Scale
from agreement.files import grid
from agreement.files.exports import study_of_exports
from agreement.files.flat_exports import is_flat_export, parse_flat_exports
from agreement.files.grid import Grid
from agreement.files.layouts import Layout, layout
from agreement.files.tables import study_of_tables
from agreement.study import Drawing, Study
from agreement.wording import listed
from ls_bridge.config import LabellingConfig, parse_config
from ls_bridge.errors import InputError
from ls_bridge.exports import Export, parse_export

_WORKBOOKS = (".xlsx", ".xlsm", ".ods")
_JSON_LINES = (".jsonl", ".ndjson")


class _RegionFile(NamedTuple):
    """COCO or LIDC, still unparsed, since their readers load only when they are needed."""

    path: Path
    entry: msgspec.Raw
    is_coco: bool


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, and the collector would walk them all again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def read_files(
    *paths: str | PathLike[str],
    config: str | PathLike[str] | None = None,
    control: str | None = None,
    scale: Scale | None = None,
    order: Sequence[str] | None = None,
    geometry: str | None = None,
    old_votes: bool = True,
) -> Study:
    """Read Label Studio exports, tables, COCO, LIDC or folders of YOLO. `config` is a file with the labelling config.

    `control` keeps one question only. `order` lists the labels from lowest to highest.
    `geometry` says which of a COCO file's shapes to read: box, polygon or keypoints.
    `old_votes` keeps answers under a replaced rule until their task has two new ones: for agreement, not for labels.
    """
    if not paths:
        raise InputError("Name at least one file.")
    labelling = None if config is None else read_config(Path(config))
    exports: dict[str, Export] = {}
    flat: dict[str, Grid] = {}
    layouts: list[Layout] = []
    drawn: dict[str, _RegionFile] = {}
    title = listed([Path(path).resolve().name if Path(path).is_dir() else Path(path).name for path in paths], 3)
    if geometry is None and all(Path(path).is_dir() for path in paths):
        from agreement.files.yolo import study_of_yolo

        return study_of_yolo(title, [Path(path) for path in paths]).narrowed(control, scale, order)
    for owner, path in by_owner([Path(path) for path in paths]).items():
        with blaming(str(path)):
            match parse_file(path, with_snapshots=False):
                case _RegionFile() as file:
                    drawn[owner] = file
                case Export() as export:
                    exports[owner] = export
                case dict() as sheets if found := next(filter(is_flat_export, sheets.values()), None):
                    flat[owner] = found
                case dict() as sheets:
                    layouts += _layouts(sheets, owner, among_others=len(paths) > 1)
    if drawn and (layouts or exports or flat):
        raise InputError("COCO and LIDC files can't be joined with other kinds of file. Give only one kind.")
    if drawn:
        return _study_of_regions(title, drawn, geometry).narrowed(control, scale, order)
    if geometry:
        raise InputError("--geometry chooses among the shapes of a COCO file, and this is none.")
    if layouts and (exports or flat):
        raise InputError("Label Studio exports and plain tables name their items differently. Give only one kind.")
    with blaming(title):
        if layouts:
            return study_of_tables(title, layouts, labelling, scale, order).narrowed(control)
        exports |= zip(flat, parse_flat_exports(list(flat.values()), labelling), strict=True)
    study = study_of_exports(title, exports, labelling, old_votes=old_votes).narrowed(control, scale, order)
    return _as_flat(study, guessed=labelling is None) if flat else study


def _as_flat(study: Study, *, guessed: bool) -> Study:
    """The study less what only a full JSON export can tell."""
    notes = ["This format does not record suggestions. If tasks were pre-labelled, export JSON to keep those apart."]
    if guessed:
        names = listed(
            [repr(part.name) for parts in (study.questions, study.drawings, study.unscored) for part in parts]
        )
        notes.append(
            f"Answers are from {names}; other columns are taken as task data. If that is wrong, give --config."
        )
    drawings = tuple(replace(drawing, write=None) for drawing in study.drawings)
    return replace(study, drawings=drawings, bases=dict.fromkeys(study.excerpts), notes=(*notes, *study.notes))


def read_config(path: Path) -> LabellingConfig:
    with blaming(str(path)):
        return parse_config(grid.decode(grid.read_bytes(path)))


def read_boxes(path: Path) -> Drawing:
    """The boxes of one COCO file, whether or not it names raters."""
    from agreement.files.coco import parse_coco, study_of_coco

    with blaming(str(path)):
        file = parse_file(path)
        if not (isinstance(file, _RegionFile) and file.is_coco):
            raise InputError("It is not COCO: an object with images, annotations and categories.")
        return study_of_coco(path.name, {path.stem: parse_coco(file.entry)}, "box", compared=False).drawings[0]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _study_of_regions(title: str, files: dict[str, _RegionFile], geometry: str | None) -> Study:
    if any(not file.is_coco for file in files.values()):
        if len(files) > 1 or geometry:
            raise InputError("An LIDC file holds all its readers and one geometry. Give it alone.")
        from agreement.files.lidc import study_of_lidc

        with blaming(title):
            return study_of_lidc(title, files.popitem()[1].entry)
    from agreement.files.coco import parse_coco, study_of_coco

    parsed = {}
    for owner in list(files):
        with blaming(str(files[owner].path)):
            parsed[owner] = parse_coco(files.pop(owner).entry)
    with blaming(title):
        return study_of_coco(title, parsed, geometry)


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def by_owner(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file once, under a name that can stand for its annotator."""
    paths = list({path.resolve(): path for path in paths}.values())
    stems = {_unzipped(path).stem: path for path in paths}
    return stems if len(stems) == len(paths) else {str(path): path for path in paths}


def parse_file(path: Path, *, with_snapshots: bool = True) -> Export | _RegionFile | dict[str, Grid]:
    suffix = _unzipped(path).suffix.lower()
    if suffix in _WORKBOOKS:
        return dict(grid.grids_of_workbook(grid.read_bytes(path)))
    if suffix == ".xls":
        raise InputError("It is in Excel's old format. Save it as xlsx.")
    if suffix not in (".json", *_JSON_LINES):
        return {"": grid.grid_of_bytes(grid.read_bytes(path))}
    text = grid.checked_text(grid.read_bytes(path, grid.LARGEST_JSON))
    try:
        if suffix in _JSON_LINES or not re.match(rb"\s*\[", text):
            entries = msgspec.json.Decoder(msgspec.Raw).decode_lines(text)
        else:
            entries = msgspec.json.decode(text, type=list[msgspec.Raw])
        if not entries:
            raise InputError("It is empty.")
        keys = msgspec.json.decode(entries[0], type=dict[str, msgspec.Raw])
        is_coco = {"images", "annotations"} <= keys.keys()
        if len(entries) == 1 and (is_coco or b'"annotators"' in bytes(next(iter(keys.values()), b""))):
            return _RegionFile(path, entries[0], is_coco)
        if "data" in keys and keys.keys() & {"annotations", "predictions"}:
            return parse_export(entries, with_snapshots=with_snapshots)
        if "data" in keys and "annotator" not in keys:
            raise InputError("It holds no annotations. Export the project from Label Studio as JSON.")
        return {"": grid.grid_of_records(entries)}
    except msgspec.ValidationError as error:
        raise InputError(f"It is JSON, but not a list of tasks or of rows ({error}).") from error
    except RecursionError as error:
        raise InputError("Its lists and objects are nested many hundreds deep. Export it again.") from error
    except msgspec.DecodeError as error:
        raise InputError(f"It is not valid JSON ({error}). Export it again.") from error


def _layouts(sheets: dict[str, Grid], owner: str, *, among_others: bool) -> list[Layout]:
    """In a workbook, each annotator may have a sheet, and other sheets may hold anything."""
    if len(sheets) == 1:
        return [layout(sheet, owner, among_others=among_others) for sheet in sheets.values()]
    found, faults = {}, []
    for name, sheet in sheets.items():
        try:
            found[name] = layout(sheet, name, among_others=True)
        except InputError as error:
            faults.append(f"Sheet {name!r} is not read. {error}")
    if not found:
        raise InputError(faults[0] if faults else "It is empty.")
    if any(table.numbered_rows is None for table in found.values()):
        found = {name: table for name, table in found.items() if table.numbered_rows is None}
    read = " ".join([f"Sheets read: {listed(list(map(repr, found)))}.", *faults])
    return [replace(table, note=f"{read} {table.note}") for table in found.values()]
