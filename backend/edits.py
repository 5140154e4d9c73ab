"""Whether an annotator accepted or edited the suggestion that they saw."""

from collections.abc import Mapping

from ls_bridge.config import Control
from ls_bridge.exposure import result_ids, suggestion_seen
from ls_bridge.records import Annotation, ResultItem, Task
from ls_bridge.results import chosen_label


def was_edited(
    task: Task, annotation: Annotation, control: Control, ledger: Mapping[str, list[ResultItem]]
) -> bool | None:
    """Compare the answer with the suggestion, by value. None where there was no suggestion, or no answer.

    `ledger` holds the suggested results by key. It outranks the prediction rows, which can be changed or deleted.
    """
    if annotation.was_cancelled or _made_in_bulk(annotation):
        return None
    row = suggestion_seen(task, annotation)
    keys = [*result_ids(annotation), *(result_ids(row) if row else ())]
    shown = next((ledger[key] for key in keys if key in ledger), row.items if row else [])
    suggested = chosen_label(shown, control)
    return None if suggested is None else chosen_label(annotation.items, control) != suggested


def _made_in_bulk(annotation: Annotation) -> bool:
    """Whether "Create annotations from predictions" made it, with nobody looking."""
    return annotation.parent_prediction is not None and annotation.updated_by is None and annotation.lead_time is None
