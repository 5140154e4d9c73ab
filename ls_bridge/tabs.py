"""The Data Manager's saved tabs, and the settings that make one."""

from collections.abc import Collection, Iterable
from typing import Any

from ls_bridge.columns import ALL_COLUMNS
from ls_bridge.records import Record

Filter = dict[str, Any]

_BY_ANNOTATION = "filter:tasks:annotations_ids"
_HIDDEN_BY_DEFAULT = (
    "inner_id",
    "annotations_results",
    "annotations_ids",
    "predictions_score",
    "predictions_model_versions",
    "predictions_results",
    "file_upload",
    "storage_filename",
    "created_at",
    "updated_at",
    "updated_by",
    "avg_lead_time",
    "draft_exists",
)
_COUNTERS = ("completed_at", "total_annotations", "cancelled_annotations", "total_predictions", "annotators")


class Tab(Record, frozen=True, kw_only=True):
    id: int
    data: dict[str, Any] | None = None

    @property
    def title(self) -> object:
        return (self.data or {}).get("title")

    @property
    def filters(self) -> list[Filter]:
        items: list[Filter] = ((self.data or {}).get("filters") or {}).get("items") or []
        return items


def filled(column: str) -> Filter:
    """The tasks with text in a column. "Is not empty" lets blanks through if the first task lacks the column."""
    return {"filter": f"filter:tasks:data.{column}", "operator": "regex", "type": "String", "value": "."}


def annotated_with(annotations: Iterable[int]) -> Filter:
    """The tasks of these annotations. It is the one filter on a list of ids that the Data Manager's page knows."""
    listed = " ".join(map(str, sorted(annotations))) or "0"
    return {"filter": _BY_ANNOTATION, "operator": "contains", "type": "String", "value": listed}


def default_tab() -> dict[str, Any]:
    """What the Data Manager makes for itself, but only in a project that has no tab at all."""
    return _settings("Default", [], _HIDDEN_BY_DEFAULT, ())


def filtered_tab(title: str, only: Filter, shown: Collection[str]) -> dict[str, Any]:
    """`shown` are those of our columns that it shows."""
    return _settings(title, [only], [*_HIDDEN_BY_DEFAULT, *_COUNTERS], shown)


def _settings(title: str, filters: list[Filter], hidden: Iterable[str], shown: Collection[str]) -> dict[str, Any]:
    names = [*hidden, *(f"data.{column}" for column in ALL_COLUMNS if column not in shown)]
    beside_editor = dict.fromkeys([*names, "id", *_COUNTERS])
    return {
        "title": title,
        "type": "list",
        "target": "tasks",
        "filters": {"conjunction": "and", "items": filters},
        "hiddenColumns": {
            "explore": [f"tasks:{name}" for name in names],
            "labeling": [f"tasks:{name}" for name in beside_editor],
        },
    }
