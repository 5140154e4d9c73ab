"""`labelproof drift`."""

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project


def drift(project: ProjectId, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show agreement over time, and name anyone who has drifted from the rest."""
    import msgspec
    from rich.console import Console

    from agreement.report.terminal import show_section
    from backend.workflow.drift import review, section

    desk = open_project(project, data_dir)
    found = review(desk)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(found)).decode())
    else:
        show_section(section(found, desk, private=True), Console())


COMMANDS = (drift,)
