"""`labelproof errors`."""

from typing import Annotated

import typer

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.snapshots import bring_up_to_date
from backend.cli.terminal import print_json


def errors(
    project: ProjectId,
    recheck: Annotated[bool, typer.Option("--recheck", help="Have another person answer them, blind.")] = False,
    most: Annotated[int | None, typer.Option(min=1, max=10**9, help="Only the first so many.")] = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List the answers that the model most firmly disagrees with, those of the test set first."""
    import msgspec
    from rich.console import Console

    from agreement.report.terminal import show_section
    from agreement.wording import counted
    from backend.workflow import label_errors

    desk = open_project(project, data_dir)
    bring_up_to_date(desk, "errors")
    found = label_errors.review(desk)
    sent = label_errors.recheck(desk, most) if recheck else 0
    if as_json:
        whole = msgspec.structs.asdict(found) | {"suspects": found.suspects[:most], "sent": sent}
        print_json(whole)
    elif sent:
        start = "" if desk.folder.is_served() else " Start `labelproof serve` to have them served."
        print(
            f"Sent back {counted(sent, 'task')}. Each goes, with no suggestion, to someone who has not answered it. "
            f"Where that answer differs, the task appears in the Disagreements tab.{start}"
        )
    else:
        show_section(label_errors.section(found, desk, private=True, most=most), Console())
