"""Calling another ML backend as Label Studio would. It never gets our token."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx
import msgspec

from ls_bridge.columns import own_data
from ls_bridge.errors import LabelproofError
from ls_bridge.records import Annotation, Project, Task

PATIENCE = 100
"""Seconds, as in Label Studio."""
_MOST_BYTES = 64 * 2**20
_tls = cache(httpx.create_ssl_context)


class UpstreamError(LabelproofError):
    """Its message ends a sentence about the backend. It never holds the address, which may have a password in it."""


class UnreachableError(UpstreamError):
    """The request never arrived."""


class StatusError(UpstreamError):
    pass


class UnbatchedError(UpstreamError):
    pass


@dataclass(frozen=True, repr=False)
class Upstream:
    url: str
    server: str = ""
    """Label Studio's address, for a backend that downloads uploads."""
    seconds: float = PATIENCE

    def setup(self, project: Project) -> str:
        """Gives the model's version. Some backends keep one model for all projects, so this comes before `predict`."""
        body = {"project": project.uid, "schema": project.label_config, "hostname": self.server, "access_token": ""}
        return str(self.post("setup", msgspec.json.encode(body)).get("model_version") or "")

    def predict(self, project: Project, page: Sequence[Task]) -> list[Any]:
        """What it says for each task, unchecked."""
        body = {
            "project": project.uid,
            "label_config": project.label_config,
            "tasks": [_as_sent(task, project) for task in page],
            "params": {"login": None, "password": None, "context": None},
        }
        results = self.post("predict", msgspec.json.encode(body)).get("results")
        if not isinstance(results, list):
            raise UpstreamError("answers without a list of `results`")
        if len(page) == 1:
            return results[:1] or [None]
        if len(results) != len(page):
            raise UnbatchedError("does not give one result for each task")
        return results

    def tell(self, action: str, project: Project, version: str, answer: tuple[Task, Annotation] | None = None) -> None:
        about = {"id": project.id, "title": project.title, "label_config": project.label_config}
        event: dict[str, Any] = {"action": action, "project": about | {"model_version": version}}
        if answer:
            task, annotation = answer
            event["task"] = _as_sent(task, project)
            event["annotation"] = msgspec.structs.asdict(annotation) | {"task": task.id, "project": project.id}
        self.post("webhook", msgspec.json.encode(event))

    def post(self, route: str, body: bytes) -> dict[str, Any]:
        deadline, received = time.monotonic() + self.seconds, bytearray()
        try:
            with httpx.stream(
                "POST",
                f"{self.url.rstrip('/')}/{route}",
                content=body,
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(self.seconds, connect=2),
                verify=_tls(),
                trust_env=False,
            ) as reply:
                if not reply.is_success:
                    raise StatusError(f"answers /{route} with HTTP status {reply.status_code}; see its own log")
                for piece in reply.iter_bytes():
                    received += piece
                    if len(received) > _MOST_BYTES:
                        raise UpstreamError(f"answers with over {_MOST_BYTES // 2**20} MB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
            # Models write NaN, which is not JSON and which Label Studio would refuse.
            found = json.loads(received, parse_constant=lambda _: None)
        except httpx.ReadTimeout as error:
            raise UpstreamError(f"takes over {self.seconds:g} seconds to answer /{route}") from error
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise UnreachableError("can't be reached. Check that it runs, and the setting `upstream`") from error
        except httpx.HTTPError as error:  # the request may be what crashes it, so it must not be sent without end
            raise UpstreamError(f"breaks off its answer to /{route}; see its own log") from error
        except (ValueError, RecursionError) as error:
            raise UpstreamError(f"answers /{route} with something that is not JSON") from error
        return found if isinstance(found, dict) else {}


def _as_sent(task: Task, project: Project) -> dict[str, Any]:
    """Without its answers or predictions: a model that copied them would seem right."""
    bare = {"data": own_data(task), "annotations": [], "predictions": [], "meta": {}, "project": project.id}
    return msgspec.structs.asdict(task) | bare
