"""`labelproof cost`."""

from typing import Annotated

import typer

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.terminal import show


def cost(
    project: ProjectId,
    rate: Annotated[
        float | None, typer.Option(help="The cost of an hour's work.", show_default="the project's hourly_rate")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Plan with this many seconds for a task.", show_default="as measured")
    ] = None,
    goal: Annotated[
        int | None, typer.Option(min=0, help="Finish when this many tasks are labelled.", show_default="all")
    ] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show the cost of a label, what is spent so far, and what it takes to finish."""

    from backend.workflow.cost import review, section

    desk = open_project(project, data_dir)
    found = review(desk, rate=rate, seconds=seconds, goal=goal)
    show(found, [section(found, desk, private=True)], as_json=as_json)
