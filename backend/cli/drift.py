"""`labelproof drift`."""

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.terminal import show


def drift(project: ProjectId, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show agreement over time, and name anyone who has drifted from the rest."""

    from backend.workflow.drift import review, section

    desk = open_project(project, data_dir)
    found = review(desk)
    show(found, [section(found, desk, private=True)], as_json=as_json)
