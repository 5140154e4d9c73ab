"""What a lead decides about a project while it runs. A stored choice outranks the settings file."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import Engine, delete, insert, select

from backend.settings import Choices, ProjectSettings
from backend.store.projects import raise_revision
from backend.store.schema import choices
from ls_bridge.errors import InputError
from ls_bridge.records import Project


def load_choices(engine: Engine, project: Project, settings: ProjectSettings) -> Choices:
    query = select(choices.c.name, choices.c.value).where(choices.c.project_uid == project.uid)
    with engine.connect() as connection:
        stored = {row.name: row.value for row in connection.execute(query)}
    from_file = msgspec.structs.asdict(msgspec.convert(settings, Choices, from_attributes=True))
    return msgspec.convert(from_file | stored, Choices)


def save_choices(engine: Engine, project: Project, typed: Mapping[str, str]) -> None:
    """Store choices as a person typed them: all of them, or none if one is wrong."""
    values = {name: _parse(name, text.strip()) for name, text in typed.items()}
    with engine.begin() as connection:
        connection.execute(delete(choices).where(choices.c.project_uid == project.uid, choices.c.name.in_(values)))
        for name, value in values.items():
            connection.execute(insert(choices).values(project_uid=project.uid, name=name, value=value))
        raise_revision(connection, project.id)


def _parse(name: str, text: str) -> Any:
    if name not in Choices.__struct_fields__:
        raise InputError(f"There is no choice named {name!r}. Give one of {', '.join(Choices.__struct_fields__)}.")
    value: Any = text.replace(",", " ").split() if name == "reviewers" else text
    try:
        if name == "canary_rate" and text.endswith("%"):
            value = float(text.removesuffix("%")) / 100
        return getattr(msgspec.convert({name: value}, Choices, strict=False), name)
    except ValueError as error:
        raise InputError(f"{name} can't be {text!r}: {str(error).partition(' - at ')[0]}.") from error
