"""The record of what we changed in Label Studio, so that it can be put back."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Engine, Select, and_, delete, insert, select

from backend.store.schema import changes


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
        same = self._of(setting) & (changes.c.subject == subject)
        with self._engine.begin() as connection:
            if replace:
                connection.execute(delete(changes).where(same))
            elif connection.execute(select(changes).where(same)).first():
                return
            values = {"project_uid": self._uid, "setting": setting, "subject": subject, "before": before}
            connection.execute(insert(changes).values(**values, time=time.time()))

    def before(self, setting: Setting) -> dict[int, Any]:
        """The first values of a setting, by subject."""
        with self._engine.connect() as connection:
            return {row.subject: row.before for row in connection.execute(select(changes).where(self._of(setting)))}

    def subjects(self, setting: Setting) -> Select[int]:
        return select(changes.c.subject).where(self._of(setting))

    def clear(self, setting: Setting, subject: int | None = None) -> None:
        query = delete(changes).where(self._of(setting))
        with self._engine.begin() as connection:
            connection.execute(query if subject is None else query.where(changes.c.subject == subject))

    def _of(self, setting: Setting) -> ColumnElement[bool]:
        return and_(changes.c.project_uid == self._uid, changes.c.setting == setting)
