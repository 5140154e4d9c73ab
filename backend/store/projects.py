"""Where each project stands."""

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Engine, delete, select, update

from backend.means import Means
from backend.store.schema import REBUILDABLE, projects
from backend.store.upsert import insert_into
from ls_bridge.errors import InputError
from ls_bridge.records import Project
from ls_bridge.sync import Position


class ProjectState(Struct, frozen=True, kw_only=True):
    project: Project | None = None
    """As last read from Label Studio."""
    server: str | None = None
    connected: bool = False
    standby: str | None = None
    """Why another source gives the suggestions, if one does."""
    has_ranked: bool = False
    position: Position = Position()
    derived_under: str = ""
    """The config, shares and reviewers under which the mirror's derived columns were made."""
    reviewers: dict[str, int] = {}
    """The accounts of the named reviewers."""
    synced_at: float | None = None
    strain: float = 0
    """As `pacing.strain` gave it in the latest round."""
    stopped: bool = False
    encoder: str | None = None
    means: Means = Means()
    notes: tuple[str, ...] = ()
    failure: str | None = None
    """Why the latest round failed."""


class ReportState(Struct, frozen=True, kw_only=True):
    revision: int = -1
    time: float = 0
    prepared: int = -1
    """The revision that the dashboard shows. `revision` and `time` are the panel's."""
    prepared_at: float = 0
    effort: float = 0
    """Seconds of processor time."""
    url: str | None = None
    summary: str | None = None
    next_step: str | None = None
    names: dict[int, str] = {}
    pseudonyms: dict[int, str] = {}
    failure: str | None = None


class StoredProject(Struct, frozen=True):
    id: int
    revision: int = 0
    state: ProjectState = ProjectState()
    report: ReportState = ReportState()


def load_projects(engine: Engine, project_id: int | None = None) -> list[StoredProject]:
    query = select(projects) if project_id is None else select(projects).where(projects.c.id == project_id)
    with engine.connect() as connection:
        return [
            StoredProject(
                row.id,
                row.revision,
                msgspec.json.decode(row.state, type=ProjectState),
                msgspec.json.decode(row.report, type=ReportState),
            )
            for row in connection.execute(query)
        ]


def load_project(engine: Engine, project_id: int) -> StoredProject:
    """A project that we have never met is blank."""
    return next(iter(load_projects(engine, project_id)), StoredProject(project_id))


def known_project(engine: Engine, project_id: int) -> Project:
    """A project that has been adopted, or else the reason why it has not."""
    state = load_project(engine, project_id).state
    if state.project is None:
        raise InputError(
            state.failure
            or f"This data folder knows no project {project_id}. Add labelproof to the project under "
            "Settings → Model, or give the --data-dir that `labelproof serve` uses."
        )
    return state.project


def save_state(engine: Engine, project_id: int, state: ProjectState, *, alters_panel: bool = False) -> None:
    stored = msgspec.json.encode(state)
    with engine.begin() as connection:
        query = insert_into(connection, projects).values(id=project_id, revision=0, state=stored, report=b"{}")
        connection.execute(query.on_conflict_do_update(index_elements=projects.primary_key, set_={"state": stored}))
        if alters_panel:
            raise_revision(connection, project_id)


def save_report(engine: Engine, project_id: int, report: ReportState) -> None:
    with engine.begin() as connection:
        stored = msgspec.json.encode(report)
        connection.execute(update(projects).where(projects.c.id == project_id).values(report=stored))


def raise_revision(connection: Connection, project_id: int) -> None:
    connection.execute(update(projects).where(projects.c.id == project_id).values(revision=projects.c.revision + 1))


def forget_project(engine: Engine, project_id: int) -> None:
    """Drop all that can be rebuilt. The ledger and the record of changes stay."""
    with engine.begin() as connection:
        for table in REBUILDABLE:
            connection.execute(delete(table).where(table.c.project == project_id))
        connection.execute(delete(projects).where(projects.c.id == project_id))
