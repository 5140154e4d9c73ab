"""Running a command in this process, on files or on a project in a real store."""

import csv
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from typer.testing import CliRunner

from backend.cli import app
from backend.data_folder import DataFolder
from backend.learning.finding import find_question
from backend.settings import load_settings
from backend.store.database import open_store
from backend.store.mirror import Mirror
from backend.store.projects import ProjectState, save_state
from ls_bridge.exposure import VERSION
from ls_bridge.records import Annotation, Prediction, Project, Task
from ls_bridge.results import choice_item

CONFIG = """<View><Text name="body" value="$text"/><Choices name="kind" toName="body">
<Choice value="Ham" alias="h"/><Choice value="Spam" alias="s" hint="Sent in bulk"/></Choices></View>"""
START = datetime(2026, 1, 1, tzinfo=UTC)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def report(*arguments):
    return json.loads(run(*arguments, "--json"))


def written_rows(name="out.csv"):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def mirror_project(entries):
    """Project 1, with a task for each (text, its answers in order, whether it was served blind)."""
    project = Project(
        id=1, created_at=START, label_config=CONFIG, expert_instruction='<p>Be strict.<img src="a.png"></p>'
    )
    question, settings = find_question(CONFIG)[0], load_settings()
    engine = open_store(DataFolder(settings.folder).create())
    save_state(engine, 1, ProjectState(project=project))

    def task(number, text, answers, blind):
        annotations = tuple(
            Annotation(
                id=10 * number + person,
                created_at=START + timedelta(minutes=person),
                updated_at=START + timedelta(minutes=person),
                completed_by=person,
                result=[choice_item(question.control, label, "a")],
            )
            for person, label in enumerate(answers, 1)
        )
        rows = (Prediction(id=number, created_at=START, model_version=VERSION, result=[]),) if blind else ()
        return Task(id=number, data={"text": text}, created_at=START, annotations=annotations, predictions=rows)

    page = [task(number, *entry) for number, entry in enumerate(entries, 1)]
    Mirror(engine, project, question, settings.of_project(1)).put(page, None)
