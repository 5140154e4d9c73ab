"""Attaching a project from the command line, and putting it back."""

import math
import time

from msgspec import structs
from sqlalchemy import Engine

from backend import adoption
from backend.choices import load_choices
from backend.data_manager.columns import Columns
from backend.data_manager.marks import marks
from backend.data_manager.tabs import remove_tabs
from backend.doctor import examine_adoption, examine_route, find_route
from backend.learning.finding import find_question
from backend.oversight.canaries import withdraw_canaries
from backend.oversight.consequences import replace_missed_canaries
from backend.queue.overlap import Overlaps
from backend.settings import ProjectSettings, Settings
from backend.store.calls import Reason, close_calls
from backend.store.changes import Changes
from backend.store.mirror import Mirror
from backend.store.projects import load_project, save_state
from backend.store.schema import tasks
from ls_bridge.client import Client
from ls_bridge.errors import LabelproofError, ServerError
from ls_bridge.exposure import VERSION
from ls_bridge.records import Project
from ls_bridge.sync import sync

_ADOPTION_SECONDS = 60


def connect(client: Client, settings: Settings, project_id: int) -> str:
    """Add the running backend to a project, wait until it has adopted it, and give the address used."""
    client.project(project_id)
    connection = adoption.our_connection(client.connections(project_id))
    route = find_route(settings, connection)
    # A failed attempt would leave half a connection behind, so the way is tested first.
    backend, *way = examine_route(client, project_id, route)
    if not all(finding.ok for finding in way):
        raise LabelproofError(" ".join(finding.detail for finding in (backend, *way) if not finding.ok))
    if connection:
        client.update_connection(project_id, connection.id, route.url, VERSION, route.login)
    else:
        connection = client.create_connection(project_id, route.url, VERSION, route.login)
    connection = structs.replace(connection, url=route.url, title=VERSION)
    deadline = time.monotonic() + _ADOPTION_SECONDS
    while not (finding := examine_adoption(client, project_id, connection)).ok:
        if time.monotonic() > deadline:
            raise LabelproofError(finding.detail)
        time.sleep(0.5)
    return route.url


def disconnect(client: Client, engine: Engine, project: Project, settings: ProjectSettings) -> int:
    """Put back all that we changed, and count the tasks left open because of a missed canary.

    The caller holds the project's lock. After a failure, run it again.
    """
    changes = Changes(engine, project.uid)
    state, choices = load_project(engine, project.id).state, load_choices(engine, project, settings)
    question, _ = find_question(project.label_config or "", choices.unclear_label, state.means)
    mirror = Mirror(engine, project, question, settings, state.reviewers.values())
    # Of a project that is still being read, only the changes are needed.
    position = sync(client, project.id, mirror, state.position, seconds=math.inf if state.position.is_whole else 5)
    withdraw_canaries(client, mirror)
    replace_missed_canaries(mirror)
    close_calls(engine, project, Reason.PILOT)
    left_open = Overlaps(client, mirror, changes).put_back()
    adoption.detach(client, client.project(project.id), changes)
    state = structs.replace(state, connected=False, has_ranked=False, standby=None, position=position, failure=None)
    save_state(engine, project.id, state)
    remove_tabs(client, project.id, changes)
    try:
        Columns(client, mirror).keep(marks(mirror) if choices.columns else {}, math.inf)
    except ServerError as error:
        if error.status is None or mirror.count(tasks.c.is_marked):  # or else this server has never merged one
            raise
    return left_open
