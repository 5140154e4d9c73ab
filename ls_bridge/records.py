"""What Label Studio sends, as frozen records. Fields that we don't read are left out."""

from datetime import datetime
from typing import Any

from msgspec import Struct

ResultItem = dict[str, Any]
"""One entry of a `result` list. It stays a dict because Label Studio stores whatever a client sends."""

UNCERTAINTY_SAMPLING = "Uncertainty sampling"
UNIFORM_SAMPLING = "Uniform sampling"


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class _WithResult(Record, frozen=True, kw_only=True):
    id: int
    created_at: datetime
    result: Any = None

    @property
    def items(self) -> list[ResultItem]:
        """The well-formed entries of the result."""
        return [item for item in self.result if isinstance(item, dict)] if isinstance(self.result, list) else []


class Prediction(_WithResult, frozen=True, kw_only=True):
    model_version: str | None = None
    score: float | None = None


class Annotation(_WithResult, frozen=True, kw_only=True):
    updated_at: datetime
    completed_by: int | None = None
    updated_by: int | None = None
    was_cancelled: bool = False
    ground_truth: bool | None = None
    lead_time: float | None = None
    parent_prediction: int | None = None
    parent_annotation: int | None = None


class Task(Record, frozen=True, kw_only=True):
    id: int
    data: dict[str, Any]
    created_at: datetime
    is_labeled: bool = False
    overlap: int = 1
    total_annotations: int = 0
    total_predictions: int = 0
    annotations: tuple[Annotation, ...] = ()
    predictions: tuple[Prediction, ...] = ()


class Project(Record, frozen=True, kw_only=True):
    id: int
    created_at: datetime
    title: str | None = None
    description: str | None = None
    label_config: str | None = None
    sampling: str | None = None
    model_version: str | None = None
    maximum_annotations: int = 1
    skip_queue: str | None = None
    show_collab_predictions: bool = True
    """Whether predictions pre-fill tasks: "Use predictions to prelabel tasks" in the settings."""
    expert_instruction: str | None = None
    show_instruction: bool = False

    @property
    def uid(self) -> str:
        """The name that a backend is told. Unlike the id, it is never used again for another project."""
        return f"{self.id}.{int(self.created_at.timestamp())}"


class Connection(Record, frozen=True, kw_only=True):
    """An ML backend, as a project's settings list it."""

    id: int
    url: str
    title: str | None = None
    state: str | None = None
    error_message: str | None = None
    model_version: str | None = None
    auth_method: str | None = None
    basic_auth_user: str | None = None

    @property
    def is_reachable(self) -> bool:
        return self.state not in ("DI", "ER")


class Webhook(Record, frozen=True, kw_only=True):
    id: int
    url: str
    headers: dict[str, str] | None = None
    send_payload: bool = True
    send_for_all_actions: bool = True
    is_active: bool = True


class User(Record, frozen=True, kw_only=True):
    id: int
    email: str = ""
    first_name: str = ""
    last_name: str = ""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip() or self.email or f"user {self.id}"


class Totals(Record, frozen=True, kw_only=True):
    """Sums of the counters that tasks carry. Skips are not among the annotations."""

    tasks: int = 0
    annotations: int = 0
    predictions: int = 0
