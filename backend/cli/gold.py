"""`labelproof gold`."""

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.snapshots import bring_up_to_date


def gold(project: ProjectId, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show the gold set, the model's accuracy beside the human ceiling, annotators' scores and the learning curve."""
    import msgspec
    from rich.console import Console

    from agreement.report.terminal import show_section
    from backend.workflow import gold as gold_set
    from backend.workflow import learning_curve

    desk = open_project(project, data_dir)
    bring_up_to_date(desk, "gold", "curve")
    found, learning = gold_set.review(desk), learning_curve.review(desk)
    if as_json:
        whole = msgspec.structs.asdict(found) | msgspec.structs.asdict(learning)
        print(msgspec.json.format(msgspec.json.encode(whole)).decode())
        return
    console = Console()
    show_section(gold_set.section(found, desk, private=True), console)
    console.print()
    show_section(learning_curve.section(learning, desk, private=True), console)


COMMANDS = (gold,)
