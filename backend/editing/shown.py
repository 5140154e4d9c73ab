"""Which suggestion an annotator had on screen."""

from collections.abc import Mapping

from ls_bridge.exposure import suggestion_seen
from ls_bridge.records import Annotation, Prediction, ResultItem, Task


def suggestion_shown(
    task: Task, annotation: Annotation, ledger: Mapping[str, list[ResultItem]]
) -> tuple[str | None, list[ResultItem]]:
    """The ledger's key if the suggestion was ours, and its result; empty where nobody answered a suggestion.

    `ledger` holds the suggested results by key. It outranks the prediction rows, which can be changed or deleted.
    """
    if annotation.was_cancelled or made_in_bulk(annotation):
        return None, []
    if key := _key(annotation, ledger):
        return key, ledger[key]
    if (row := suggestion_seen(task, annotation)) is None:
        return None, []
    key = _key(row, ledger)
    return key, ledger[key] if key else row.items


def made_in_bulk(annotation: Annotation) -> bool:
    """Whether "Create annotations from predictions" made it, with nobody looking."""
    return annotation.parent_prediction is not None and annotation.updated_by is None and annotation.lead_time is None


def _key(holder: Annotation | Prediction, ledger: Mapping[str, list[ResultItem]]) -> str | None:
    return next((key for item in holder.items if isinstance(key := item.get("id"), str) and key in ledger), None)
