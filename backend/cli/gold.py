"""`labelproof gold`."""

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.snapshots import bring_up_to_date
from backend.cli.terminal import show


def gold(project: ProjectId, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show the gold set, the model's accuracy beside the human ceiling, annotators' scores and the learning curve."""
    import msgspec

    from backend.workflow import gold as gold_set
    from backend.workflow import learning_curve

    desk = open_project(project, data_dir)
    bring_up_to_date(desk, "gold", "curve")
    found, learning = gold_set.review(desk), learning_curve.review(desk)
    sections = [gold_set.section(found, desk, private=True), learning_curve.section(learning, desk, private=True)]
    show(msgspec.structs.asdict(found) | msgspec.structs.asdict(learning), sections, as_json=as_json)
