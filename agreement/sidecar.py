"""The report on a Label Studio project, and posting it back. The backend and `labelproof agree` both come here."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agreement import companion
from agreement.pseudonyms import pseudonyms
from agreement.report import Section, build_report
from agreement.study import Study
from agreement.tasks import shared_tasks, study_of_tasks
from ls_bridge.config import parse_config
from ls_bridge.records import Project, Task
from ls_bridge.results import votes

if TYPE_CHECKING:
    from ls_bridge.client import Client


@dataclass(frozen=True, slots=True)
class Published:
    url: str
    """Opens the panel in Label Studio."""
    summary: str
    """The headline and its advice, in one sentence."""
    pseudonyms: Mapping[int, str]
    """For each user id, the name on the panel."""


def publish(
    client: "Client",
    project: Project,
    tasks: Iterable[Task],
    *,
    sections: Sequence[Section] = (),
    show_names: bool = False,
) -> Published:
    """Post the report to the project's companion. Of the tasks, only `shared_tasks` are needed."""
    shared = shared_tasks(tasks)
    names = real_names(client, shared) if show_names else pseudonyms(project.uid, _voters(shared))
    # A link without the host works at whatever address the reader reaches Label Studio.
    report = build_report(
        study_of_project(project, shared, names, _path(client)), sections=sections, judge_people=False
    )
    return Published(companion.post(client, project, report), report.summary, names)


def real_names(client: "Client", tasks: Iterable[Task]) -> dict[int, str]:
    """A different name for each person who answered these tasks."""
    return distinct_names({user.id: user.name for user in client.users()}, _voters(tasks))


def distinct_names(known: Mapping[int, str], users: Iterable[int | None]) -> dict[int, str]:
    names = {user: known.get(user, f"user {user}") for user in users if user is not None}
    uses = Counter(names.values())
    return {user: name if uses[name] == 1 else f"{name} (user {user})" for user, name in names.items()}


def study_of_project(project: Project, tasks: Iterable[Task], names: Mapping[int, str], server: str) -> Study:
    return study_of_tasks(
        project.title or f"Project {project.id}",
        parse_config(project.label_config or "<View/>"),
        tasks,
        name_of=lambda user: "a deleted user" if user is None else names[user],
        prelabelled=project.show_collab_predictions,
        task_url=f"{server}/projects/{project.id}/data?task=",
    )


def _voters(tasks: Iterable[Task]) -> list[int]:
    return sorted({vote.completed_by for task in tasks for vote in votes(task) if vote.completed_by is not None})


def _path(client: "Client") -> str:
    return urlsplit(client.url).path
