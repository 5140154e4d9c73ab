"""`labelproof agree`: the agreement report, on files or on a project."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO

import typer

from ls_bridge.errors import InputError, NotFoundError, ServerError, TokenError

if TYPE_CHECKING:
    from agreement.study import Study

_WATCH_SECONDS = 15

# Spelled out here, since importing them from `agreement` would load numpy for every command.
ScaleName = Literal["nominal", "ordinal", "interval", "ratio", "masi", "jaccard", "tree", "edit"]
SimilarityName = Literal["iou", "giou", "centroid", "keypoints"]
GeometryName = Literal["box", "polygon", "keypoints"]
MatcherName = Literal["greedy", "hungarian", "agglomerative"]

GeometryOption = Annotated[GeometryName | None, typer.Option(help="Which shapes to read, where COCO holds several.")]
SimilarityOption = Annotated[SimilarityName | None, typer.Option(help="How regions are compared. Default: calibrated.")]
Threshold = Annotated[float | None, typer.Option(help="The least similarity of a match. Default: calibrated.")]
ConfigFile = Annotated[Path | None, typer.Option(help="The labelling config (XML) that the files were made with.")]
ControlName = Annotated[str | None, typer.Option(help="Use only this control.")]


def agree(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Label Studio exports, tables (CSV, TSV, xlsx), COCO, or YOLO folders.")
    ] = None,
    project: Annotated[int | None, typer.Option(help="Read this project from Label Studio instead.")] = None,
    post: Annotated[bool, typer.Option("--post", help="Post the panel to the project's companion.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Report again whenever answers change.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write the report as one HTML file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write every figure and disagreement as CSV.")] = None,
    config: ConfigFile = None,
    control: ControlName = None,
    scale: Annotated[ScaleName | None, typer.Option(help="How far apart two labels are.")] = None,
    order: Annotated[str | None, typer.Option(help="The labels from lowest to highest, with commas between.")] = None,
    similarity: SimilarityOption = None,
    threshold: Threshold = None,
    matcher: Annotated[MatcherName | None, typer.Option(help="How regions are matched. Default: greedy.")] = None,
    geometry: GeometryOption = None,
) -> None:
    """Measure how far annotators agree, and say what to do next."""
    if bool(files) == (project is not None):
        raise InputError("Give either files or --project N.")
    if project is None and (post or watch):
        raise InputError("--post and --watch need --project N.")
    if project is not None and config:
        raise InputError("A project has its own config, so leave out --config.")
    if project is not None and geometry:
        raise InputError("--geometry is for COCO files. In a project, choose with --control.")
    if post and (similarity or matcher or threshold is not None):
        raise InputError("The panel is always calibrated, so --post takes no --similarity, --threshold or --matcher.")
    if post and (control or scale or order):
        raise InputError(
            "The panel always follows the project's config, so --post takes no --control, --scale or --order."
        )
    check_outputs([html, csv], [*(files or ()), config])
    labels = [label.strip() for label in order.split(",")] if order else None

    def show(study: "Study", **extra: Any) -> None:
        _show(study.matched(similarity, threshold, matcher), extra, as_json=json, html=html, csv=csv)

    if project is None:
        from agreement.files.reader import collector_paused, read_files

        with collector_paused():
            show(read_files(*files or (), config=config, control=control, scale=scale, order=labels, geometry=geometry))
    else:
        for study, extra in _studies(project, post=post, watch=watch):
            show(study.narrowed(control, scale, labels), **extra)


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be overwritten. Choose another name for the output.")
        taken.add(path.resolve())


@contextmanager
def written(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from error


def _studies(project_id: int, *, post: bool, watch: bool) -> Iterator[tuple["Study", dict[str, Any]]]:
    """The project's study and what was posted: once, or with `watch` after each change."""
    from agreement import sidecar
    from agreement.pseudonyms import pseudonyms
    from agreement.tasks import shared_tasks
    from backend.settings import load_settings
    from ls_bridge.client import Client
    from ls_bridge.sync import Position, TasksInMemory, sync

    settings = load_settings()
    client, copy, position = Client(settings.label_studio_url, settings.api_key), TasksInMemory(), Position()
    shown, known, tasks = None, None, []
    while True:
        try:
            project = client.project(project_id)
            position = sync(client, project_id, copy, position)
            if copy.tasks != known:
                known, tasks = dict(copy.tasks), shared_tasks(copy.tasks.values())
            if (project, tasks) != shown:
                names = sidecar.real_names(client, tasks)
                extra: dict[str, Any] = {}
                if post:
                    published = sidecar.publish(
                        client, project, tasks, show_names=settings.of_project(project_id).show_names
                    )
                    extra["url"] = published.url
                if not settings.of_project(project_id).show_names:
                    extra["pseudonyms"] = {alias: names[user] for user, alias in pseudonyms(project.uid, names).items()}
                yield sidecar.study_of_project(project, tasks, names, client.url), extra
                shown = project, tasks
        except ServerError as error:
            if shown is None or isinstance(error, TokenError | NotFoundError):
                raise
            print(f"{error} Trying again in {_WATCH_SECONDS} seconds.", file=sys.stderr)
        if not watch:
            return
        sleep(_WATCH_SECONDS)


def _show(study: "Study", extra: dict[str, Any], *, as_json: bool, html: Path | None, csv: Path | None) -> None:
    import msgspec

    from agreement.report import build_report

    report = build_report(study, disagreements=None if csv else 100)
    if html:
        from agreement.report.html import page

        with written(html) as file:
            file.write(page(report))
    if csv:
        from agreement.report.spreadsheet import write_report

        with written(csv) as file:
            write_report(report, file)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(msgspec.structs.asdict(report) | extra) + b"\n")
        sys.stdout.flush()
        return
    from rich.console import Console

    from agreement.report.terminal import plain, show

    console = Console()
    show(report, console)
    for alias, name in extra.get("pseudonyms", {}).items():
        console.print(plain(f"On the panel, {alias} is {name}."))
    if "url" in extra:
        console.print(plain(f"The panel: {extra['url']}"), soft_wrap=True)
