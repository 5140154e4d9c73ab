"""A project's texts, from the mirror."""

from collections import Counter, defaultdict

from sqlalchemy import Engine, select

from active_learning.lanes import Lane
from backend.question import find_question
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.store.projects import known_project
from backend.store.schema import answers, tasks
from backend.weak.texts import Row, Texts
from ls_bridge.errors import InputError

_PAGE = 2000


def read_project(engine: Engine, project_id: int, settings: ProjectSettings) -> Texts:
    """A task's label is its commonest answer, or the earliest of those. Dropping ties would flatter a machine."""
    project = known_project(engine, project_id)
    question, notes = find_question(project.label_config or "")
    if question is None:
        raise InputError(" ".join([f"Project {project_id} has no question that a machine can answer.", *notes]))
    places = {label: place for place, label in enumerate(question.control.labels)}
    mirror = Mirror(engine, project, question, settings)
    given: defaultdict[int, Counter[int]] = defaultdict(Counter)
    with engine.connect() as connection:
        query = select(answers.c.task, answers.c.label).where(answers.c.project == project_id)
        for task_id, label in connection.execute(query.order_by(answers.c.time, answers.c.annotation)):
            if label in places:
                given[task_id][places[label]] += 1
        audit = connection.execute(
            select(tasks.c.id, tasks.c.content).where(mirror.in_project, tasks.c.lane == Lane.AUDIT)
        )
        set_aside = {task_id: content for task_id, content in audit}  # noqa: C416
    audit_contents = set(set_aside.values())
    rows, after = [], 0
    while page := mirror.find(tasks.c.id > after, limit=_PAGE):
        after = page[-1].id
        for task in page:
            if reading := question.read(task, settings):
                is_audit = reading.content in audit_contents
                # A copy outside the lane may have been answered with a suggestion on screen.
                counts = given.get(task.id) if task.id in set_aside or not is_audit else None
                rows.append(Row(str(task.id), reading.text, counts.most_common(1)[0][0] if counts else None, is_audit))
    if not rows:
        raise InputError(f"The data folder holds no texts of project {project_id}. Import tasks, with `serve` running.")
    return Texts(rows, question.control.choices, closed=True, project=project)
