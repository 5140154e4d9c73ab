"""The record of what we changed in Label Studio, so that it can be put back."""

import time
from collections.abc import Collection
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Engine, and_, delete, select

from backend.store.rows import in_steps
from backend.store.schema import changes
from backend.store.upsert import insert_into, upsert


class Setting(StrEnum):
    SAMPLING = "sampling"
    MODEL_VERSION = "model_version"
    TITLE = "title"
    WEBHOOK = "webhook"
    OVERLAP = "overlap"
    TAB = "tab"


class Changes:
    """One project's changes. A subject is the id of the task, row or tab changed, or 0 for the project itself."""

    def __init__(self, engine: Engine, project_uid: str) -> None:
        self._engine = engine
        self._uid = project_uid

    def record(self, setting: Setting, before: object, subject: int = 0, *, replace: bool = False) -> None:
        """Call this before making the change. The first value is the one to put back, unless `replace` is given."""
        row = {"project_uid": self._uid, "setting": setting, "subject": subject, "before": before, "time": time.time()}
        with self._engine.begin() as connection:
            if replace:
                upsert(connection, changes, [row])
            else:
                connection.execute(insert_into(connection, changes).on_conflict_do_nothing(), row)

    def before(self, setting: Setting, subjects: Collection[int] | None = None) -> dict[int, Any]:
        """The first values of a setting, by subject."""
        query = select(changes.c.subject, changes.c.before).where(self._of(setting))
        parts = [query.where(changes.c.subject.in_(some)) for some in in_steps(list(subjects or ()))]
        with self._engine.connect() as connection:
            return {
                row.subject: row.before
                for part in ([query] if subjects is None else parts)
                for row in connection.execute(part)
            }

    def clear(self, setting: Setting, subject: int | None = None) -> None:
        query = delete(changes).where(self._of(setting))
        with self._engine.begin() as connection:
            connection.execute(query if subject is None else query.where(changes.c.subject == subject))

    def _of(self, setting: Setting) -> ColumnElement[bool]:
        return and_(changes.c.project_uid == self._uid, changes.c.setting == setting)
