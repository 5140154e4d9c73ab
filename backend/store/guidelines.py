"""Each version of a project's instructions. Label Studio keeps only the latest, so they can't be rebuilt."""

from bisect import bisect_right
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct
from sqlalchemy import Engine, insert, select

from backend.store.projects import raise_revision
from backend.store.schema import guidelines
from ls_bridge.records import Project


class Origin(StrEnum):
    LABEL_STUDIO = "Label Studio"
    FILE = "file"
    EXAMPLES = "examples"
    """Examples were added, and no rule changed."""


class Version(Struct, frozen=True):
    number: int
    text: str
    time: float
    """When we first saw it, by the server's clock."""
    origin: Origin = Origin.LABEL_STUDIO
    unwatched: float = 0
    """For how many seconds before that nobody was looking, so that it may be this much older."""


def load_versions(engine: Engine, project: Project) -> list[Version]:
    """Oldest first."""
    query = select(guidelines).where(guidelines.c.project_uid == project.uid).order_by(guidelines.c.version)
    with engine.connect() as connection:
        return [
            Version(row.version, row.text, row.time, Origin(row.origin), row.unwatched)
            for row in connection.execute(query)
        ]


def version_at(versions: Sequence[Version], time: float) -> int | None:
    """The version in force when an answer was last saved (`answers.updated`); None before the first.

    >>> versions = [Version(1, "Tag each mail.", 100), Version(2, "Lost parcels are delivery.", 200)]
    >>> [version_at(versions, time) for time in (99, 100, 199, 200)]
    [None, 1, 1, 2]
    """
    begun = bisect_right(versions, time, key=lambda version: version.time)
    return versions[begun - 1].number if begun else None


def rule_changes(versions: Sequence[Version]) -> list[Version]:
    return [version for version in versions if version.origin is not Origin.EXAMPLES]


def record_version(
    engine: Engine, project: Project, time: float, origin: Origin = Origin.LABEL_STUDIO, unwatched: float = 0
) -> Version | None:
    """Record the project's instructions if their words have changed. The caller holds the project's lock."""
    text = project.expert_instruction or ""
    latest = next(reversed(load_versions(engine, project)), Version(0, "", 0))
    if text.split() == latest.text.split():
        return None
    # The server's clock may have been set back.
    version = Version(latest.number + 1, text, max(time, latest.time), origin, unwatched)
    row = {"version": version.number, "text": text, "time": version.time, "origin": origin, "unwatched": unwatched}
    with engine.begin() as connection:
        connection.execute(insert(guidelines).values(project_uid=project.uid, **row))
        raise_revision(connection, project.id)
    return version
