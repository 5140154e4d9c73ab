"""What annotators had on screen, told from a task's prediction rows alone."""

from ls_bridge.records import Annotation, Prediction, Task

VERSION = "labelproof"
"""The one name of our connection and of all our predictions. Label Studio ranks only if the two agree."""


def our_rows(task: Task) -> list[Prediction]:
    """Our predictions for a task, oldest first."""
    return sorted((row for row in task.predictions if row.model_version == VERSION), key=lambda row: row.id)


def served_blind(task: Task) -> bool:
    """Whether we queued the task, before anyone answered it, with no suggestion. That marks an audit task."""
    rows = our_rows(task)
    return (
        bool(rows)
        and not any(row.items for row in rows)
        and all(rows[0].created_at <= annotation.created_at for annotation in task.annotations)
    )


def suggestion_seen(task: Task, annotation: Annotation) -> Prediction | None:
    """The prediction that pre-filled an annotation, or None if the annotator started from nothing.

    Result ids survive edits and reloads, so they decide. `parent_prediction` is lost with a resumed draft,
    and `origin` only says that there was a suggestion, so they come after.
    """
    rows = sorted((row for row in task.predictions if row.items), key=lambda row: row.id, reverse=True)
    ids = result_ids(annotation)
    same_ids = [row for row in rows if ids & result_ids(row)]
    parents = [row for row in same_ids or rows if row.id == annotation.parent_prediction]
    pre_filled = any(str(item.get("origin")).startswith("prediction") for item in annotation.items)
    earlier = [row for row in same_ids or (rows if pre_filled else []) if row.created_at <= annotation.created_at]
    return next(iter(parents or earlier), None)


def result_ids(holder: Annotation | Prediction) -> set[str]:
    return {item["id"] for item in holder.items if isinstance(item.get("id"), str)}
