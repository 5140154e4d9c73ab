"""The one client of Label Studio: SDK calls in, typed records and clear errors out."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar

import httpx
import msgspec
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError
from label_studio_sdk.core.request_options import RequestOptions

from ls_bridge.errors import NotFoundError, ServerError, TokenError
from ls_bridge.records import Annotation, Connection, Prediction, Project, ResultItem, Task, Totals, User, Webhook
from ls_bridge.tabs import Tab

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(60, connect=5)
_NESTED = {"annotations": Annotation, "predictions": Prediction}
# Naming the fields makes a listing several times faster than the SDK's default.
_TASK_FIELDS = ",".join(
    [field for field in Task.__struct_fields__ if field not in _NESTED]
    + [f"{name}.{field}" for name, record in _NESTED.items() for field in record.__struct_fields__]
)
_PROJECT_FIELDS = ",".join(Project.__struct_fields__)  # or else the server counts all of a project's tasks
_TOKEN_REMEDY = "Set LABEL_STUDIO_API_KEY to a token from Account & Settings → Personal Access Token."


class _TaskPage(msgspec.Struct):
    tasks: list[Task]
    total: int


class _Counts(msgspec.Struct):
    total: int
    total_annotations: int
    total_predictions: int


class _ProjectPage(msgspec.Struct):
    results: list[Project]
    next: str | None = None


class _RowCount(msgspec.Struct):
    total_predictions_number: int


class _RowCounts(msgspec.Struct):
    results: list[_RowCount]


class _Created(msgspec.Struct):
    id: int


class Client:
    """Talks to one server, with a personal access token or a legacy one. Safe to share between threads.

    Every method raises `ServerError`. Nothing is retried, since a repeated write could be stored twice.
    """

    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self._token = token.strip()
        self._latest = threading.local()

    def login(self) -> dict[str, str]:
        """The headers that carry the token, for a request to this server that the SDK can't make."""
        headers: dict[str, str] = {}
        self._send(lambda: headers.update(self._sdk.get_auth_headers()))
        return headers

    def project(self, project_id: int) -> Project:
        options = _in_query(include=_PROJECT_FIELDS)
        try:
            return self._read(Project, lambda: self._sdk.projects.get(project_id, request_options=options))
        except NotFoundError as error:
            raise NotFoundError(
                f"Label Studio at {self.url} has no project {project_id}. The number is in the project's address.",
                error.status,
            ) from error

    def projects(self) -> list[Project]:
        found: list[Project] = []
        number = 1
        while True:
            page = self._project_page(number)
            found += page.results
            if page.next is None:
                return found
            number += 1

    def create_project(self, title: str, label_config: str, **settings: Any) -> Project:
        return self._read(
            Project, lambda: self._sdk.projects.create(title=title, label_config=label_config, **settings)
        )

    def update_project(self, project_id: int, **settings: Any) -> None:
        options = _in_query(include=",".join(["id", *settings]))
        self._send(lambda: self._sdk.projects.update(project_id, request_options=options, **settings))

    def users(self) -> list[User]:
        options = _in_query(include=",".join(User.__struct_fields__))
        return self._read(list[User], lambda: self._sdk.users.list(request_options=options))

    def tasks(
        self, project_id: int, *, after: int, limit: int, until: int | None = None, since: datetime | None = None
    ) -> tuple[list[Task], bool]:
        """The first tasks with `after < id <= until` that changed after `since`, by id, and whether more follow.

        Always page one: page numbers skip living tasks when others are deleted.
        """
        page = self._read(
            _TaskPage,
            lambda: self._sdk.tasks.list(
                project=project_id,
                page_size=limit,
                query=_query(after, until, since),
                include=_TASK_FIELDS,
                resolve_uri=False,
                review=True,  # quicker, and a project set to retrieve predictions on loading asks for none
                request_options=_in_query(expand=",".join(_NESTED)),
            ),
        )
        return page.tasks, 0 < len(page.tasks) < page.total

    def totals(self, project_id: int, *, after: int = 0, until: int | None = None) -> Totals:
        """Counts over the tasks with `after < id <= until`."""
        counts = self._read(
            _Counts,
            lambda: self._sdk.tasks.list(
                project=project_id, page_size=1, query=_query(after, until, None), include="id", review=True
            ),
        )
        return Totals(tasks=counts.total, annotations=counts.total_annotations, predictions=counts.total_predictions)

    def prediction_rows(self, project_id: int) -> int:
        """How many predictions the project really has, whatever the tasks' counters say."""
        counts = self._read(
            _RowCounts, lambda: self._sdk.projects.list_counts(ids=str(project_id), include="total_predictions_number")
        )
        return sum(found.total_predictions_number for found in counts.results)

    def time_of_last_request(self) -> datetime:
        """The server's clock, which may differ from ours, at the start of this thread's last request."""
        response: httpx.Response = self._latest.response
        date = response.headers.get("date")  # uWSGI with no proxy before it sends none
        return (parsedate_to_datetime(date) if date else datetime.now(UTC)) - response.elapsed

    def import_tasks(self, project_id: int, tasks: Sequence[dict[str, Any]]) -> None:
        self._send(lambda: self._sdk.projects.import_tasks(project_id, request=list(tasks)))  # type: ignore[arg-type]

    def create_task(self, project_id: int, data: dict[str, Any]) -> int:
        return self._read(_Created, lambda: self._sdk.tasks.create(project=project_id, data=data)).id

    def update_task(self, task_id: int, **fields: Any) -> None:
        """Change fields of a task. `data` replaces the task's data whole."""
        self._send(lambda: self._sdk.tasks.update(str(task_id), request_options=_in_query(review="true"), **fields))

    def set_column(self, project_id: int, task_ids: Sequence[int], column: str, value: str) -> None:
        """Have the server merge one field into these tasks' data."""
        field = {"value_name": column, "value_type": "String", "value": value}
        self._send(
            lambda: self._sdk.actions.create(
                id="add_data_field",
                project=project_id,
                selected_items={"all": False, "included": list(task_ids)},
                request_options={"additional_body_parameters": field},
            )
        )

    def tabs(self, project_id: int) -> list[Tab]:
        """The Data Manager's saved tabs, from left to right."""
        return self._read(list[Tab], lambda: self._sdk.views.list(project=project_id))

    def create_tab(self, project_id: int, data: dict[str, Any]) -> Tab:
        body = {"data": data}
        return self._read(
            Tab,
            lambda: self._sdk.views.create(project=project_id, request_options={"additional_body_parameters": body}),
        )

    def update_tab(self, project_id: int, tab_id: int, data: dict[str, Any]) -> None:
        """`data` replaces the tab's settings whole."""
        body = {"data": data}
        self._send(
            lambda: self._sdk.views.update(
                str(tab_id), project=project_id, request_options={"additional_body_parameters": body}
            )
        )

    def order_tabs(self, project_id: int, tab_ids: Sequence[int]) -> None:
        self._send(lambda: self._sdk.views.update_order(project=project_id, ids=list(tab_ids)))

    def delete_tab(self, tab_id: int) -> None:
        self._send(lambda: self._sdk.views.delete(str(tab_id)))

    def delete_task(self, task_id: int) -> None:
        self._send(lambda: self._sdk.tasks.delete(str(task_id)))

    def create_annotation(self, task_id: int, result: list[ResultItem], **fields: Any) -> int:
        return self._read(_Created, lambda: self._sdk.annotations.create(task_id, result=result, **fields)).id

    def update_annotation(self, annotation_id: int, result: list[ResultItem]) -> None:
        self._send(lambda: self._sdk.annotations.update(annotation_id, result=result))

    def delete_annotation(self, annotation_id: int) -> None:
        self._send(lambda: self._sdk.annotations.delete(annotation_id))

    def create_prediction(self, task_id: int, result: list[ResultItem], score: float, version: str) -> Prediction:
        return self._read(
            Prediction,
            lambda: self._sdk.predictions.create(task=task_id, result=result, score=score, model_version=version),
        )

    def delete_prediction(self, prediction_id: int) -> None:
        """Submit then fails for whoever has it open."""
        self._send(lambda: self._sdk.predictions.delete(prediction_id))

    def connections(self, project_id: int) -> list[Connection]:
        """The project's ML backends. Label Studio calls each one's /health and /setup to answer."""
        return self._read(list[Connection], lambda: self._sdk.ml.list(project=project_id))

    def create_connection(self, project_id: int, url: str, title: str, login: tuple[str, str] | None) -> Connection:
        return self._read(
            Connection, lambda: self._sdk.ml.create(project=project_id, url=url, title=title, **_basic_auth(login))
        )

    def update_connection(
        self, project_id: int, connection_id: int, url: str, title: str, login: tuple[str, str] | None
    ) -> None:
        # The server tests the backend with the fields of this request alone, so all must be sent.
        self._send(
            lambda: self._sdk.ml.update(connection_id, project=project_id, url=url, title=title, **_basic_auth(login))
        )

    def delete_connection(self, connection_id: int) -> None:
        self._send(lambda: self._sdk.ml.delete(connection_id))

    def webhooks(self, project_id: int) -> list[Webhook]:
        return self._read(list[Webhook], lambda: self._sdk.webhooks.list(project=str(project_id)))

    def create_webhook(self, project_id: int, url: str, **fields: Any) -> Webhook:
        return self._read(Webhook, lambda: self._sdk.webhooks.create(project=project_id, url=url, **fields))

    def update_webhook(self, webhook_id: int, **fields: Any) -> None:
        self._send(lambda: self._sdk.webhooks.update(webhook_id, **fields))

    def delete_webhook(self, webhook_id: int) -> None:
        self._send(lambda: self._sdk.webhooks.delete(webhook_id))

    @cached_property
    def _sdk(self) -> LabelStudio:
        http = httpx.Client(
            timeout=_TIMEOUT,
            follow_redirects=False,  # a redirect would carry the token to another address
            # The built-in server, which has no TLS, stalls for 40 ms on each request over a reused connection.
            limits=httpx.Limits(max_keepalive_connections=10 if self.url.startswith("https") else 0),
            event_hooks={"response": [self._remember]},
        )
        return LabelStudio(base_url=self.url, api_key=self._token, httpx_client=http, max_retries=0)  # type: ignore[no-untyped-call]

    def _remember(self, response: httpx.Response) -> None:
        self._latest.response = response

    def _project_page(self, number: int) -> _ProjectPage:
        return self._read(
            _ProjectPage, lambda: self._sdk.projects.list(page=number, page_size=100, include=_PROJECT_FIELDS)
        )

    def _read(self, shape: type[T], call: Callable[[], object]) -> T:
        # The SDK's own models describe the Enterprise edition and are not validated, so we decode the reply.
        try:
            return msgspec.json.decode(self._send(call).content, type=shape)
        except msgspec.DecodeError as error:
            raise ServerError(f"{self.url} does not answer as Label Studio does ({error}).") from error

    def _send(self, call: Callable[[], object], *, renew: bool = False) -> httpx.Response:
        if not re.fullmatch(r"[!-~]+", self._token):  # the HTTP library's own complaint would print it
            raise TokenError(f"The token is missing, or holds spaces or other stray characters. {_TOKEN_REMEDY}")
        self._latest.response = None
        try:
            self._sdk.get_auth_headers(refresh=renew)
            call()
        except httpx.HTTPError as error:
            raise ServerError(
                f"Can't reach Label Studio at {self.url} ({error}). Check that it runs, and LABEL_STUDIO_URL."
            ) from error
        except (ApiError, ValueError) as error:
            status = error.status_code if isinstance(error, ApiError) else None
            # An access token can expire between the SDK's check and the server's.
            if status == HTTPStatus.UNAUTHORIZED and not renew:
                return self._send(call, renew=True)
            raise self._refusal(error) from error
        response: httpx.Response = self._latest.response
        return response

    def _refusal(self, error: ApiError | ValueError) -> ServerError:
        body = error.body if isinstance(error, ApiError) else None
        response: httpx.Response | None = self._latest.response
        if response is not None and response.is_redirect:
            return ServerError(
                f"{self.url} redirects to {response.headers['location']}. Set LABEL_STUDIO_URL to the final address."
            )
        status = response.status_code if response is not None else getattr(error, "status_code", None)
        detail = (body.get("validation_errors") or body.get("detail")) if isinstance(body, Mapping) else None
        if status == HTTPStatus.UNAUTHORIZED:
            if "legacy" in str(detail).lower():
                return TokenError(
                    "Label Studio has legacy tokens turned off (Organization → API Tokens Settings → Legacy Tokens). "
                    + _TOKEN_REMEDY,
                    status,
                )
            return TokenError(f"Label Studio at {self.url} refused the token ({detail}). {_TOKEN_REMEDY}", status)
        if detail is None:
            return ServerError(
                f"{self.url} does not answer as Label Studio does (status {status}). Set LABEL_STUDIO_URL to the part "
                "of a project's address before /projects.",
                status,
            )
        if status == HTTPStatus.FORBIDDEN and "reserved network" in str(detail):
            detail = f"{detail}. Set ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false in its environment."
        kind = NotFoundError if status == HTTPStatus.NOT_FOUND else ServerError
        return kind(f"Label Studio answered {status}: {detail}", status)


def _query(after: int, until: int | None, since: datetime | None) -> str:
    filters: list[tuple[str, str, str, object]] = [("id", "Number", "greater", after)]
    if until is not None:
        filters.append(("id", "Number", "less_or_equal", until))
    if since is not None:
        # Any other spelling of a time makes the server fail.
        filters.append(("updated_at", "Datetime", "greater", f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"))
    items = [
        {"filter": f"filter:tasks:{column}", "type": kind, "operator": operator, "value": value}
        for column, kind, operator, value in filters
    ]
    return msgspec.json.encode({"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}).decode()


def _in_query(**parameters: str) -> RequestOptions:
    return {"additional_query_parameters": parameters}


def _basic_auth(login: tuple[str, str] | None) -> dict[str, Any]:
    if login is None:
        return {}
    return {"auth_method": "BASIC_AUTH", "basic_auth_user": login[0], "basic_auth_pass": login[1]}
