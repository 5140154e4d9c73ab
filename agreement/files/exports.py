"""Label Studio exports as a study: one file for a project, or one from each annotator's own project or server."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as changed
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from agreement.study import Study
from agreement.tasks import study_of_tasks
from agreement.wording import listed
from ls_bridge.columns import LASTING, PREFIX
from ls_bridge.config import LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.exports import Export, implied_config
from ls_bridge.records import Task
from ls_bridge.results import with_old_votes

_UPLOAD = re.compile(r"^.*/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?")
_UNNAMED_FIELD = "$undefined$"
_POOLED = (
    "An export does not say which tasks were audit tasks, pilots or rechecks, so they are pooled here. "
    "For the panel's figure, run `labelproof agree --project N`."
)


def without_upload_prefix(value: str) -> str:
    """An uploaded file's own name. Each upload gets another folder and prefix."""
    return _UPLOAD.sub("", value) if "/upload/" in value else value


def study_of_exports(
    title: str, exports: Mapping[str, Export], config: LabellingConfig | None, *, old_votes: bool
) -> Study:
    """`exports` are by the name of their file."""
    notes: list[str] = []
    if len(exports) == 1:
        (export,) = exports.values()
        tasks, people = export.tasks, export.annotators
    else:
        tasks, people, notes = _joined(exports)
    if old_votes:
        tasks = list(map(with_old_votes, tasks))
    config, unfit = config_for(title, tasks, config)
    study = study_of_tasks(title, config, tasks, name_of=lambda place: people[place or 0])
    pooled = [_POOLED] * any(export.hides_lanes for export in exports.values())
    return changed(study, notes=(*notes, *unfit, *pooled, *study.notes))


def config_for(title: str, tasks: Iterable[Task], given: LabellingConfig | None) -> tuple[LabellingConfig, list[str]]:
    """The given config or else the implied one, and notes on answers that it does not fit."""
    implied = implied_config(tasks)
    if given is None:
        if not implied.controls:
            raise InputError(f"{title}: No task has an annotation with an answer in it.")
        return implied, []
    asked = {control.name for control in given.controls}
    strangers = [repr(control.name) for control in implied.controls if control.name not in asked]
    if strangers and len(strangers) == len(implied.controls):
        raise InputError(f"{title}: Its answers are for {listed(strangers)}, which the config does not have.")
    return given, [f"Not scored, because the config does not have them: {listed(strangers)}."] if strangers else []


def _joined(exports: Mapping[str, Export]) -> tuple[list[Task], list[str], list[str]]:
    """The tasks of all files, with one id and one `data` for each content; the annotators; and notes."""
    exports = {name: export for name, export in exports.items() if export.tasks}
    by_file = one_annotator_each(list(exports.values()))
    fields = _common_fields(exports)
    people: dict[str, int] = {}
    ids: dict[bytes, int] = {}
    taken: set[int] = set()
    fresh = count(max((task.id for export in exports.values() for task in export.tasks), default=0) + 1)
    tasks = []
    for name, export in exports.items():
        places = [people.setdefault(name if by_file else person, len(people)) for person in export.annotators]
        for task, data in zip(export.tasks, _comparable_data(name, export, fields), strict=True):
            key = msgspec.json.encode(data)
            if key not in ids:
                ids[key] = next(fresh) if task.id in taken else task.id
                taken.add(ids[key])
            votes = tuple(replace(row, completed_by=places[row.completed_by or 0]) for row in task.annotations)
            marks = {column: task.data[column] for column in LASTING if column in task.data}
            tasks.append(replace(task, id=ids[key], data=data | marks, annotations=votes))
    notes = [f"The files are joined on {listed(list(map(repr, fields)))}, and tasks have their id in the first file."]
    if by_file:
        notes.append("Each file is taken as one annotator, since they hold the same user.")
    return tasks, list(people), notes


def one_annotator_each(exports: Sequence[Export]) -> bool:
    """Whether the files come from separate servers or projects, on which different people had the same user id."""
    if any(len(export.annotators) > 1 for export in exports):
        return False
    # An earlier and a later export of one project hold the very same annotations, and must not agree with each other.
    stamps = [
        {
            (task.id, row.id, row.created_at, msgspec.json.encode([task.data, row.result]))
            for task in export.tasks
            for row in task.annotations
            if row.created_at.microsecond  # a time that a server stamped, not one that a script made up
        }
        for export in exports
    ]
    if len(set().union(*stamps)) < sum(map(len, stamps)):
        return False
    users = [person for export in exports for person in export.annotators]
    return len(set(users)) < len(users)


def _common_fields(exports: Mapping[str, Export]) -> list[str]:
    keys = [
        {key for task in export.tasks for key in task.data if not key.startswith(PREFIX)} for export in exports.values()
    ]
    named = [own for own in keys if _UNNAMED_FIELD not in own]
    fields = sorted(set.intersection(*(named or keys))) if keys else []
    if keys and not fields:
        raise InputError(f"{listed(list(exports))} have no field of task data in common, so tasks can't be matched.")
    return fields


def _comparable_data(name: str, export: Export, fields: Sequence[str]) -> list[dict[str, Any]]:
    def text(value: object) -> str:
        # CSV has only text, so the JSON formats are brought to that.
        return value.strip() if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()

    whole = [
        tuple(text(task.data.get(field, task.data.get(_UNNAMED_FIELD))) for field in fields) for task in export.tasks
    ]
    short = {values: tuple(map(without_upload_prefix, values)) for values in whole}
    for values, uploads in Counter(short.values()).items():
        if uploads > 1:
            raise InputError(
                f"{name}: {uploads} different uploads are named {listed(values)}, so tasks can't be matched across "
                "files. Remove the extra tasks, or give the uploads different names."
            )
    return [dict(zip(fields, short[values], strict=True)) for values in whole]
