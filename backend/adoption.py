"""Setting a project up in Label Studio to work with us, and putting it back."""

from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from msgspec import structs

from backend.store.changes import Changes, Setting
from backend.web.access import LOGIN_NAME, Access, is_webhook_token
from ls_bridge.client import Client
from ls_bridge.errors import NotFoundError, ServerError
from ls_bridge.exposure import VERSION
from ls_bridge.records import UNCERTAINTY_SAMPLING, UNIFORM_SAMPLING, Connection, Project, Webhook

OUR_SAMPLINGS = (UNCERTAINTY_SAMPLING, UNIFORM_SAMPLING)


@dataclass(frozen=True, slots=True)
class Adopted:
    project: Project
    standby: str | None
    """Why another source gives the suggestions, if one does."""
    made_changes: bool


def our_connection(connections: list[Connection], changes: Changes | None = None) -> Connection | None:
    return next(iter(_our_connections(connections, changes)), None)


def our_webhooks(client: Client, project_id: int, connection: Connection | None) -> list[Webhook]:
    url = connection and webhook_url(connection)
    return [
        webhook
        for webhook in client.webhooks(project_id)
        if webhook.url == url or is_webhook_token((webhook.headers or {}).get("Authorization", ""))
    ]


def webhook_url(connection: Connection) -> str:
    return f"{connection.url.rstrip('/')}/webhook"


def adopt(client: Client, project: Project, changes: Changes, access: Access) -> Adopted | None:
    """Make names agree and authenticate the webhook; None if we are not among the project's backends.

    Safe to repeat, and repeated often: Label Studio can save an old title over ours while it serves a task.
    """
    connections = client.connections(project.id)
    connection = our_connection(connections, changes)
    if connection is None:
        return None
    is_new = not changes.before(Setting.TITLE)
    changes.record(Setting.TITLE, connection.title, connection.id)
    ours = {"", None, VERSION, connection.title, *changes.before(Setting.TITLE).values()}
    is_selected = project.model_version in ours
    changes.record(Setting.MODEL_VERSION, "" if is_selected else project.model_version)
    if is_new and is_selected and connection == connections[0]:
        # Once the names agree, the few rows from /predict would be the whole ranking, and each is in someone's hands.
        project = set_ranking(client, project, changes, on=False)

    made_changes = _authenticate_webhook(client, project, connection, changes, access)
    if connection.title != VERSION:
        login = (connection.basic_auth_user or LOGIN_NAME, access.password) if access.password else None
        client.update_connection(project.id, connection.id, connection.url, VERSION, login)
        made_changes = True
    if is_selected and project.model_version != VERSION:
        client.update_project(project.id, model_version=VERSION)
        project, made_changes = structs.replace(project, model_version=VERSION), True

    standby = None
    if connection != connections[0]:
        standby = (
            f'Label Studio asks only the first backend, "{connections[0].title}". '
            "To switch to labelproof, delete that one under Settings → Model."
        )
    elif not is_selected:
        standby = (
            f'The project\'s own predictions, "{project.model_version}", are the suggestions, and tasks are not '
            f'ranked. To switch, choose "{VERSION}" under Settings → Annotation → Prelabeling.'
        )
    return Adopted(project, standby, made_changes)


def set_ranking(client: Client, project: Project, changes: Changes, *, on: bool) -> Project:
    """Switch uncertainty sampling on, or off for uniform sampling, which never runs dry."""
    if on == (project.sampling == UNCERTAINTY_SAMPLING):
        return project
    sampling = UNCERTAINTY_SAMPLING if on else UNIFORM_SAMPLING
    changes.record(Setting.SAMPLING, project.sampling)
    client.update_project(project.id, sampling=sampling)
    return structs.replace(project, sampling=sampling)


def stop_ranking_without_store(client: Client, known: Project) -> None:
    """For a project that we have ranked, so that the lead's own sampling is on record already."""
    project = client.project(known.id)
    if (project.uid, project.sampling) == (known.uid, UNCERTAINTY_SAMPLING):
        client.update_project(project.id, sampling=UNIFORM_SAMPLING)


def restore_sampling(client: Client, project: Project, changes: Changes) -> Project:
    for before in changes.before(Setting.SAMPLING).values():
        if project.sampling in OUR_SAMPLINGS:
            client.update_project(project.id, sampling=before)
            project = structs.replace(project, sampling=before)
        changes.clear(Setting.SAMPLING)
    return project


def detach(client: Client, project: Project, changes: Changes) -> None:
    """Remove our backend and its webhook, and put back each project setting that is still as we left it."""
    restore_sampling(client, project, changes)
    # A busy Label Studio on SQLite can add a backend twice, and the one left over would be adopted again.
    connections = _our_connections(client.connections(project.id), changes)
    for webhook in our_webhooks(client, project.id, next(iter(connections), None)):
        client.delete_webhook(webhook.id)
    for connection in connections:
        with suppress(NotFoundError):
            client.delete_connection(connection.id)
    # Label Studio clears the version when the selected backend is deleted.
    if client.project(project.id).model_version in (VERSION, "", None):
        for before in changes.before(Setting.MODEL_VERSION).values():
            _restore_version(client, project, before)
    for setting in (Setting.MODEL_VERSION, Setting.WEBHOOK, Setting.TITLE):
        changes.clear(setting)


def _our_connections(connections: list[Connection], changes: Changes | None) -> list[Connection]:
    """Label Studio notes the version that a backend's /setup reports, which tells ours from others."""
    known = changes.before(Setting.TITLE) if changes else {}
    return [found for found in connections if found.model_version == VERSION or found.id in known]


def _restore_version(client: Client, project: Project, version: str) -> None:
    try:
        client.update_project(project.id, model_version=version)
    except ServerError as error:
        if error.status != HTTPStatus.BAD_REQUEST:
            raise
        client.update_project(project.id, model_version="")  # that version's predictions are gone


def _authenticate_webhook(
    client: Client, project: Project, connection: Connection, changes: Changes, access: Access
) -> bool:
    # A webhook only wakes us. Without its payload Submit is faster, and the token names the project.
    url = webhook_url(connection)
    authorization = {"Authorization": access.webhook_authorization(project.id)}
    webhook = next((found for found in client.webhooks(project.id) if found.url == url), None)
    if webhook and not webhook.send_payload and authorization.items() <= (webhook.headers or {}).items():
        return False
    changes.record(Setting.WEBHOOK, None)
    if webhook is None:
        client.create_webhook(project.id, url, headers=authorization, send_payload=False, send_for_all_actions=True)
    else:
        client.update_webhook(webhook.id, headers=(webhook.headers or {}) | authorization, send_payload=False)
    return True
