"""`labelproof pilot`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.terminal import show

if TYPE_CHECKING:
    from backend.desk import Desk

_PATIENCE_SECONDS = 120


def pilot(
    project: ProjectId,
    tasks: Annotated[int, typer.Option(help="How many random tasks the round has.")] = 200,
    annotators: Annotated[int, typer.Option(help="How many people answer each.")] = 3,
    stop: Annotated[bool, typer.Option("--stop", help="End the round with the answers that it has.")] = False,
    report: Annotated[bool, typer.Option("--report", help="Start nothing, and show each round's result.")] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Start a pilot round: the same random tasks, with no suggestions, for several people, before all other work."""
    from rich.console import Console
    from rich.progress import Progress

    from backend.store.projects import load_project
    from backend.workflow.pilot import start_round, stop_round, unprepared
    from ls_bridge.errors import InputError, LabelproofError

    desk = open_project(project, data_dir)
    if as_json and not report:
        raise InputError("--json goes with --report.")
    if report and stop:
        raise InputError("Do one thing at a time: --stop or --report.")
    if report:
        _report(desk, as_json=as_json)
        return
    if stop:
        print(stop_round(desk.mirror))
        desk.wake_worker()
        return
    if not desk.folder.is_served():
        raise InputError(f"No backend is running on {desk.folder.store_name}. Start `labelproof serve` first.")
    number, size = start_round(desk.mirror, tasks, annotators)
    desk.wake_worker()
    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar, fewest, moved_at = progress.add_task("Putting the tasks in place", total=size), size, time.monotonic()
        while (left := unprepared(desk.mirror)) or not _is_ranking(desk):
            if left < fewest:
                fewest, moved_at = left, time.monotonic()
            if time.monotonic() - moved_at > _PATIENCE_SECONDS:
                failure = load_project(desk.engine, project).state.failure or "See `labelproof status`."
                raise LabelproofError(f"Round {number} is recorded, but the backend has not got it ready. {failure}")
            progress.update(bar, completed=size - left)
            time.sleep(0.3)
    fewer = ", all that were left" if size < tasks else ""
    print(
        f"Pilot round {number} is ready: {size:,} tasks{fewer}. Ask {annotators} people to press Label All Tasks. "
        f"The panel and `labelproof pilot --project {project} --report` will say go or no-go."
    )


def _report(desk: "Desk", *, as_json: bool) -> None:
    from backend.workflow import pilot_report

    found = pilot_report.review(desk)
    show(found, [pilot_report.section(found, desk, private=True)], as_json=as_json)


def _is_ranking(desk: "Desk") -> bool:
    from backend.store.projects import known_project
    from ls_bridge.records import UNCERTAINTY_SAMPLING

    return known_project(desk.engine, desk.project.id).sampling == UNCERTAINTY_SAMPLING
