"""Secrets that all machines on one PostgreSQL database share."""

from sqlalchemy import Engine, select
from sqlalchemy.dialects.postgresql import insert

from backend.store.schema import choices

_OF_NO_PROJECT = "secrets"


def shared_secret(engine: Engine, name: str, offer: str) -> str:
    """The first machine's offer stands."""
    row = insert(choices).values(project_uid=_OF_NO_PROJECT, name=name, value=offer).on_conflict_do_nothing()
    stored = select(choices.c.value).where(choices.c.project_uid == _OF_NO_PROJECT, choices.c.name == name)
    with engine.begin() as connection:
        connection.execute(row)
        return str(connection.scalar(stored))
