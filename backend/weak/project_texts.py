"""A project's texts, from the mirror."""

from itertools import islice
from statistics import mode

from sqlalchemy import Engine

from active_learning.lanes import Lane
from backend.choices import load_choices
from backend.learning.finding import find_question
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.store.projects import known_project
from backend.store.votes import Ballot, ballots
from backend.weak.texts import Row, Texts
from ls_bridge.config import Control
from ls_bridge.errors import InputError
from ls_bridge.results import chosen_label
from ls_bridge.sync import PAGE_SIZE


def read_project(engine: Engine, project_id: int, settings: ProjectSettings) -> Texts:
    project = known_project(engine, project_id)
    question, notes = find_question(project.label_config or "", load_choices(engine, project, settings).unclear_label)
    if question is None or (control := question.control) is None:
        need = "Rules and the LLM labeller need a single-choice Choices about a text."
        raise InputError(" ".join([f"Project {project_id} has no question that a machine can answer.", need, *notes]))
    mirror = Mirror(engine, project, question, settings)
    found = []
    stream = ballots(mirror)
    while page := list(islice(stream, PAGE_SIZE)):
        for ballot, reading in zip(page, mirror.read([ballot.task for ballot in page]), strict=True):
            if reading and reading.text:
                row = Row(str(ballot.task.id), reading.text, people_label(ballot, control), ballot.lane is Lane.AUDIT)
                found.append((reading.content, row))
    if not found:
        raise InputError(f"The data folder holds no texts of project {project_id}. Import tasks, with `serve` running.")
    set_aside = {content for content, row in found if row.audit}
    # A copy outside the lane may have been answered with a suggestion on screen, so its label scores nothing.
    rows = [
        row._replace(label=None, audit=True) if content in set_aside and not row.audit else row
        for content, row in found
    ]
    return Texts(rows, control.choices, closed=True, project=project)


def people_label(ballot: Ballot, control: Control) -> int | None:
    """The verdict, or else the commonest trusted answer, or the earliest of those. Dropping ties would flatter."""
    trusted = [annotation for annotation in ballot.task.annotations if ballot.weights[annotation.id] == 1]
    given = [
        chosen_label(annotation.items, control) for annotation in ([ballot.verdict] if ballot.verdict else trusted)
    ]
    places = [control.labels.index(label) for label in given if label in control.labels]
    return mode(places) if places else None
