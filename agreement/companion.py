"""The companion project, which holds a report as one task and one annotation.

Nothing is remembered between calls. Each step finds what is there, adds what is missing, and where two writers
added the same thing at once, keeps the older. So a post can be repeated, raced or killed at any point.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from agreement.report import html
from agreement.report.records import Report, Section
from agreement.wording import MEASURES
from ls_bridge.errors import NotFoundError, ServerError
from ls_bridge.exposure import VERSION, result_ids
from ls_bridge.records import Annotation, Project, ResultItem, Task

if TYPE_CHECKING:
    from ls_bridge.client import Client

Row = TypeVar("Row", Project, Task, Annotation)

_SUFFIX = " · quality"
_RETIRED = "Unused copy of a quality report"
_LONGEST_TITLE = 50
_ATTEMPTS = 4
_FIGURES = {"tasks": "Tasks", **MEASURES}


def post(client: "Client", project: Project, report: Report) -> str:
    """Bring the companion up to date, and return the address of its panel."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return _post(client, project, report)
        except ServerError as error:
            # Another writer may have just dropped a duplicate that we were working on.
            if not isinstance(error, NotFoundError) and error.status not in (400, 409, 500):
                raise
    return _post(client, project, report)


def _post(client: "Client", project: Project, report: Report) -> str:
    companion = ensure_project(client, project, len(report.controls))

    def panels() -> list[Task]:
        return [task for task in _tasks(client, companion.id) if _is_panel(task)]

    task = _only(panels, lambda: client.create_task(companion.id, _data(report)), client.delete_task)
    if not report.sections and project.model_version == VERSION:
        # A sidecar that runs beside the backend must not wipe what only the backend knows.
        report = msgspec.structs.replace(report, sections=_stored_sections(task))
    if task.data != (data := _data(report)):
        client.update_task(task.id, data=data)

    result = _result(report)
    annotation = _only(
        lambda: [row for panel in panels() if panel.id == task.id for row in panel.annotations if _is_ours(row)],
        lambda: client.create_annotation(task.id, result),
        client.delete_annotation,
    )
    if annotation.items != result:
        client.update_annotation(annotation.id, result)
    return f"{client.url}/projects/{companion.id}/data?task={task.id}"


def _only(find: Callable[[], Sequence[Row]], create: Callable[[], object], drop: Callable[[int], None]) -> Row:
    found = find()
    if not found:
        create()
        found = find()
    if not found:
        raise NotFoundError("The quality report was deleted while it was being posted. Post it again.")
    oldest, *others = sorted(found, key=lambda row: row.id)
    for row in others:
        drop(row.id)
    return oldest


def ensure_project(client: "Client", project: Project, controls: int = 1) -> Project:
    """The companion, made if there is none, with room for the figures of so many controls."""
    marker = f"labelproof-quality-of-{project.uid.replace('.', '-')}-"
    name = (project.title or f"Project {project.id}").strip()
    room = _LONGEST_TITLE - len(_SUFFIX)
    title = (name if len(name) <= room else f"{name[: room - 1].rstrip()}…") + _SUFFIX
    description = f"How far the labels of project {project.id} can be trusted. Open the task to read the report."

    def retire(project_id: int) -> None:
        # While Label Studio deletes a project, a Submit in any other leaves its task marked as unlabelled for good.
        config = (client.project(project_id).label_config or "").replace(marker, "unused")
        client.update_project(
            project_id, title=_RETIRED, description="Delete it when nobody is labelling.", label_config=config
        )

    companion = _only(
        lambda: [other for other in client.projects() if marker in (other.label_config or "")],
        lambda: client.create_project(title, _config(marker, controls), description=description),
        retire,
    )
    # The config only grows, because Label Studio refuses to drop a control that an annotation uses.
    if f'"{_name([*_FIGURES][-1], max(controls - 1, 0))}"' not in (companion.label_config or ""):
        client.update_project(companion.id, label_config=_config(marker, controls))
    # Follow a renamed project, unless the lead gave the companion a name of their own.
    if companion.title != title and (companion.title or "").endswith(_SUFFIX):
        client.update_project(companion.id, title=title)
    return companion


def _tasks(client: "Client", project_id: int) -> list[Task]:
    return client.tasks(project_id, after=0, limit=20)[0]


def _is_panel(task: Task) -> bool:
    return {"panel", "sections"} <= task.data.keys()


def _is_ours(annotation: Annotation) -> bool:
    return annotation.parent_annotation is None and "labelproof-tasks" in result_ids(annotation)


def _data(report: Report) -> dict[str, Any]:
    sections = msgspec.json.encode(report.sections).decode()
    return {"summary": report.summary, "panel": html.panel(report), "sections": sections}


def _stored_sections(task: Task) -> tuple[Section, ...]:
    try:
        return msgspec.json.decode(str(task.data["sections"]), type=tuple[Section, ...])
    except msgspec.DecodeError:
        return ()


def _name(figure: str, control: int) -> str:
    return f"{figure}_{control + 1}" if control else figure


def _config(marker: str, controls: int) -> str:
    fields = "".join(
        f'<View style="width: 190px"><Header size="5" value="{caption}{f" ({control + 1})" if control else ""}"/>'
        f'<Number name="{_name(figure, control)}" toName="panel" step="any"/></View>\n'
        for control in range(max(controls, 1))
        for figure, caption in _FIGURES.items()
    )
    return (
        f'<View className="{marker}">\n'
        # The project's task list shows the config's first field, and a sentence reads better there than HTML.
        '<View style="display: none"><Text name="summary" value="$summary"/></View>\n'
        '<HyperText name="panel" value="$panel" inline="true" clickableLinks="true"/>\n'
        '<Collapse><Panel value="The figures as an annotation, for export">\n'
        f'<View style="display: flex; flex-wrap: wrap; gap: 12px">\n{fields}</View>\n'
        "</Panel></Collapse>\n</View>"
    )


def _result(report: Report) -> list[ResultItem]:
    figures: dict[str, float] = {"tasks": 0}
    for place, control in enumerate(report.controls):
        figures[_name("tasks", place)] = control.items
        for measure, estimate in control.estimates.items():
            if estimate.value is not None:
                figures[_name(measure, place)] = round(estimate.value, 10)
    return [
        {
            "id": f"labelproof-{name}",
            "from_name": name,
            "to_name": "panel",
            "type": "number",
            "value": {"number": value},
        }
        for name, value in figures.items()
    ]
