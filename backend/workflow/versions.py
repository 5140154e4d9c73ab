"""Noticing a change to the project's instructions, and dating it by the clock that dates the answers."""

import time
from typing import TYPE_CHECKING

from sqlalchemy import Engine

from backend.store.guidelines import Origin, Version, record_version
from backend.store.projects import load_project
from ls_bridge.records import Project

if TYPE_CHECKING:
    from ls_bridge.client import Client

_USUAL_GAP = 120  # seconds between two rounds of a running backend, at most


def read_project(
    client: "Client", engine: Engine, project_id: int, origin: Origin = Origin.LABEL_STUDIO
) -> tuple[Project, Version | None]:
    """The project as it is now, and its instructions if they are new. The caller holds the project's lock.

    Label Studio does not say when they changed. We take the moment that we see them, so that an answer in doubt
    counts under the older rule.
    """
    asked = time.time()
    project = client.project(project_id)
    now = time.time()
    # The server's Date header has whole seconds. Our clock is finer, and is believed as far as the header allows.
    earliest = client.time_of_last_request().timestamp()
    seen = min(max(now, earliest), earliest + (now - asked) + 1)
    state = load_project(engine, project_id).state
    is_known = state.project is not None and state.project.uid == project.uid
    gap = now - state.synced_at if is_known and state.synced_at and origin is Origin.LABEL_STUDIO else 0
    return project, record_version(engine, project, seen, origin, gap if gap > _USUAL_GAP else 0)
