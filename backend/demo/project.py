"""Filling a project with texts, and staffing it with simulated annotators."""

from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import httpx

from backend.demo.annotators import Judge, SimulatedAnnotator, careful
from backend.demo.mails import Example
from ls_bridge.client import Client
from ls_bridge.config import parse_config
from ls_bridge.records import Project

_IMPORT_STEP = 5000


def labelling_config(labels: Sequence[str], heading: str) -> str:
    choices = "".join(f"\n    <Choice value={quoteattr(label)}/>" for label in labels)
    return (
        f'<View>\n  <Text name="text" value="$text"/>\n  <Header>{escape(heading)}</Header>\n'
        f'  <Choices name="label" toName="text" choice="single" showInline="true">{choices}\n  </Choices>\n</View>'
    )


def text_tasks(examples: Sequence[Example]) -> list[dict[str, Any]]:
    return [{"text": example.text} for example in examples]


def fill_project(client: Client, title: str, config: str, examples: Sequence[Example]) -> Project:
    return _with_tasks(client, client.create_project(title, config), text_tasks(examples))


def take_up_project(
    client: Client, title: str, description: str, config: str, tasks: Sequence[dict[str, Any]]
) -> Project:
    """The project of an earlier start, or else a new one. A start that was stopped may have left it empty."""
    earlier = [found for found in client.projects() if (found.title, found.description) == (title, description)]
    project = earlier[0] if earlier else client.create_project(title, config, description=description)
    return project if client.totals(project.id).tasks else _with_tasks(client, project, tasks)


def _with_tasks(client: Client, project: Project, tasks: Sequence[dict[str, Any]]) -> Project:
    for start in range(0, len(tasks), _IMPORT_STEP):
        client.import_tasks(project.id, tasks[start : start + _IMPORT_STEP])
    return project


def simulated_team(
    sessions: Sequence[httpx.Client],
    project: Project,
    examples: Sequence[Example],
    *,
    slip_rate: float,
    pause: float = 0,
) -> list[SimulatedAnnotator]:
    """Careful annotators who know the examples' labels. Where a text has two, they fall into two camps."""
    control = parse_config(project.label_config or "").controls[0]
    labels_of = {example.text: example.labels for example in examples}

    def truth_for(camp: int) -> Judge:
        return lambda task: labels[camp % len(labels)] if (labels := labels_of[task["data"]["text"]]) else None

    return [
        SimulatedAnnotator(
            session,
            project.id,
            control,
            careful(truth_for(number), control.labels, slip_rate=slip_rate, seed=number),
            pause,
        )
        for number, session in enumerate(sessions)
    ]
