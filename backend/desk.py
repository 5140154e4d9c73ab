"""One project as the lead's commands, the dashboard and the report job see it: from the store, with no server."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Engine

from backend.choices import load_choices
from backend.data_folder import DataFolder
from backend.learning.finding import find_question
from backend.learning.question import Question
from backend.settings import Choices, ProjectSettings, Settings
from backend.store.mirror import Mirror
from backend.store.projects import StoredProject, known_project, load_project
from ls_bridge.config import Control
from ls_bridge.records import Project


@dataclass(frozen=True, slots=True)
class Desk:
    engine: Engine
    service: Settings
    settings: ProjectSettings
    project: Project
    stored: StoredProject
    choices: Choices
    question: Question | None
    mirror: Mirror

    @classmethod
    def open(cls, engine: Engine, service: Settings, project_id: int) -> Self:
        project, stored = known_project(engine, project_id), load_project(engine, project_id)
        settings = service.of_project(project_id)
        choices = load_choices(engine, project, settings)
        question, _ = find_question(project.label_config or "", choices.unclear_label, stored.state.means)
        mirror = Mirror(engine, project, question, settings, stored.state.reviewers.values())
        return cls(engine, service, settings, project, stored, choices, question, mirror)

    @property
    def control(self) -> Control | None:
        """The single-choice control that the model answers, if it answers one."""
        return self.question.control if self.question else None

    @property
    def folder(self) -> DataFolder:
        return DataFolder.of(self.service)

    @property
    def server(self) -> str:
        """Label Studio's address, for links."""
        public = self.service.label_studio_public_url
        return (public or self.stored.state.server or self.service.label_studio_url).rstrip("/")

    def task_url(self, task_id: int) -> str:
        return f"{self.server}/projects/{self.project.id}/data?task={task_id}"

    def name_of(self, user: int | None) -> str:
        return "a deleted user" if user is None else self.stored.report.names.get(user, f"user {user}")

    def names(self, users: Iterable[int | None]) -> dict[int, str]:
        """A different one for each user."""
        from agreement.sidecar import distinct_names

        return distinct_names(self.stored.report.names, users)

    def wake_worker(self) -> None:
        """Have a running backend act on a change now, and not at its next poll."""
        from backend.board import Board, Note
        from backend.jobs import Job, Jobs

        if self.folder.redis_url:
            Board(self.folder).send([Note(self.project.id, Job.ROUND)])
        elif self.folder.jobs.exists() and self.folder.is_served():
            Jobs(self.folder).request(Job.ROUND, self.project.id)
