"""Testing both directions between Label Studio and the backend, without changing either."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx

from agreement.wording import listed
from backend.adoption import our_connection, our_webhooks
from backend.data_folder import DataFolder
from backend.learning.finding import find_question
from backend.means import UPSTREAM, Means
from backend.settings import Settings
from backend.store.database import open_existing_store, open_store
from backend.store.projects import ProjectState, load_project
from backend.web.access import LOGIN_NAME, PROBE_PATH, PROBE_REACHED, access_for, is_loopback
from ls_bridge.client import Client
from ls_bridge.errors import InputError, ServerError
from ls_bridge.exposure import VERSION
from ls_bridge.records import Connection

_RESTART = "in Label Studio's environment and restart it."
_CONTAINER_REMEDY = (
    "Start the backend with `--host 0.0.0.0`, and give Label Studio an address that it can reach (--backend-url): "
    "from Docker, a network alias with a dot in it, such as labelproof.internal, or host.docker.internal "
    "(on Linux, with `--add-host host.docker.internal:host-gateway`)."
)


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    ok: bool
    detail: str


@dataclass(frozen=True, slots=True)
class Route:
    """How Label Studio gets to the backend."""

    local_url: str
    url: str
    login: tuple[str, str] | None


def find_route(settings: Settings, connection: Connection | None) -> Route:
    """Settings come first, then what Label Studio has, then what the running backend left in its data folder."""
    folder = DataFolder.of(settings)
    local_url = folder.address.read_text() if folder.address.exists() else settings.listening_url
    password = settings.password or (folder.password.read_text().strip() if folder.password.exists() else None)
    if folder.redis_url:  # this machine may never have served
        open_store(folder.create())
        password = access_for(settings, folder).password
    url = settings.backend_url or (connection.url if connection else local_url)
    return Route(local_url, url.rstrip("/"), (LOGIN_NAME, password) if password else None)


def examine(client: Client, settings: Settings, project_id: int) -> Iterator[Finding]:
    try:
        project = client.project(project_id)
        connection = our_connection(client.connections(project_id))
    except ServerError as error:
        yield Finding("Label Studio and token", False, str(error))
        return
    yield Finding("Label Studio and token", True, f'{client.url} shows us "{project.title}".')
    state = _stored_state(settings, project_id)
    unconnected = Means(upstream=UPSTREAM if settings.of_project(project_id).upstream else "")
    question, notes = find_question(project.label_config or "", means=state.means if state.connected else unconnected)
    names = [f'"{kind.control.name}"' for kind in question.kinds] if question else []
    yield Finding(
        "Labelling config",
        question is not None,
        " ".join([f"Suggestions are for {listed(names)}."] * bool(names) + list(notes)),
    )
    yield from examine_route(client, project_id, find_route(settings, connection))
    yield _connection(connection)
    if connection:
        yield examine_adoption(client, project_id, connection)
        if state.failure:  # it has a token and settings of its own, so all of the above can pass
            yield Finding("The backend's last round", False, state.failure)


def _stored_state(settings: Settings, project_id: int) -> ProjectState:
    """As the worker left it."""
    with suppress(InputError):
        return load_project(open_existing_store(DataFolder.of(settings)), project_id).state
    return ProjectState()


def examine_route(client: Client, project_id: int, route: Route) -> Iterator[Finding]:
    is_up = _answers(route.local_url)
    yield Finding(
        "Backend",
        is_up,
        f"It answers at {route.local_url}."
        if is_up
        else f"Nothing answers at {route.local_url}. Start `labelproof serve`, or give the --data-dir that it uses.",
    )
    yield _call_back(client, project_id, route, is_up=is_up)
    yield _webhook_guard(client, project_id, route)


def _answers(url: str) -> bool:
    try:
        return VERSION in httpx.get(f"{url}/health", timeout=5, trust_env=False).text
    except httpx.HTTPError:
        return False


def _call_back(client: Client, project_id: int, route: Route, *, is_up: bool) -> Finding:
    check = "Label Studio to backend"
    try:
        stray = client.create_connection(project_id, route.url + PROBE_PATH, VERSION, route.login)
    except ServerError as error:
        status, reply = error.status, str(error)
    else:
        for webhook in our_webhooks(client, project_id, stray):
            if webhook.url.startswith(stray.url):
                client.delete_webhook(webhook.id)
        client.delete_connection(stray.id)
        return Finding(check, False, f"Something other than labelproof answers at {route.url}.")
    if PROBE_REACHED in reply:
        return Finding(check, True, f"It reaches {route.url}.")
    if status == HTTPStatus.FORBIDDEN and "reserved" in reply:
        remedy = f"It refuses backends at local addresses. Set ML_BLOCK_LOCAL_IP=false {_RESTART}"
    elif "401 Client Error" in reply:
        remedy = "The backend wants its password. Set LABELPROOF_PASSWORD as for `labelproof serve`."
    elif "404 Client Error" in reply:
        remedy = f"A server answers at {route.url}, but not as the backend. Check the address's port and path."
    elif "resolve" in reply.lower():
        remedy = f"It does not know the host name in {route.url}. {_CONTAINER_REMEDY}"
    elif not is_up:
        remedy = f"It can't reach {route.url}, since the backend is not running."
    elif is_loopback(urlsplit(route.url).hostname or ""):
        remedy = (
            f"It can't reach {route.url}. In a container or on another machine, that host name means Label Studio "
            f"itself. {_CONTAINER_REMEDY}"
        )
    else:
        remedy = f"It can't reach {route.url}. {_CONTAINER_REMEDY}"
    return Finding(check, False, remedy)


def _webhook_guard(client: Client, project_id: int, route: Route) -> Finding:
    check = "Webhooks allowed"
    try:
        # The address is tested first; the unknown action then keeps the webhook from being stored.
        stray = client.create_webhook(project_id, route.url + PROBE_PATH, actions=["LABELPROOF_PROBE"])
    except ServerError as error:
        if error.status == HTTPStatus.FORBIDDEN and "reserved" in str(error):
            return Finding(
                check, False, f"Webhooks to local addresses are refused. Set SSRF_PROTECTION_ENABLED=false {_RESTART}"
            )
        if "LABELPROOF_PROBE" not in str(error):
            return Finding(check, False, str(error))
    else:
        client.delete_webhook(stray.id)
    return Finding(check, True, "Label Studio may send them to this address.")


def _connection(connection: Connection | None) -> Finding:
    check = "Connection"
    if connection is None:
        return Finding(check, False, "None yet. Add labelproof under Settings → Model, or run `labelproof connect`.")
    if not connection.is_reachable:
        return Finding(
            check, False, f"The stored one, to {connection.url}, fails. Mend the above, then run `labelproof connect`."
        )
    return Finding(check, True, f"It works, at {connection.url}.")


def examine_adoption(client: Client, project_id: int, connection: Connection) -> Finding:
    check = "Adoption"
    webhooks = [webhook for webhook in our_webhooks(client, project_id, connection) if not webhook.send_payload]
    if connection.title != VERSION or not webhooks:
        return Finding(check, False, "The backend has not set the project up. Its log and `labelproof status` say why.")
    if not any(webhook.is_active for webhook in webhooks):
        return Finding(
            check, False, "Our webhook is off, so changes arrive late. Turn it on under Settings → Webhooks."
        )
    return Finding(check, True, "The names agree, and the webhook is authenticated.")
