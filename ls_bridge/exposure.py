"""What annotators had on screen, told from a task's prediction rows alone."""

from ls_bridge.records import Annotation, Prediction, Task

VERSION = "labelproof"
"""The one name of our connection and of all our predictions. Label Studio ranks only if the two agree."""

# The score of a blank row says why the task is served, so that a reader with no backend can tell.
RECHECK_SCORE = 0.15
SCORE_SPREAD = 1e-4
MOST_PILOT_ROUNDS = 199
_PILOTS_BELOW = 0.1
_PILOT_STEP = 5e-4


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
        and pilot_round(task) is None
    )


def pilot_score(number: int) -> float:
    """Each round comes before the last, and before all other work."""
    return _PILOTS_BELOW - number * _PILOT_STEP


def pilot_round(task: Task) -> int | None:
    for row in task.predictions:
        if row.model_version == VERSION and not row.items and 0 < (score := row.score or 0) < _PILOTS_BELOW:
            return round((_PILOTS_BELOW - score) / _PILOT_STEP) or None
    return None


def is_recheck(row: Prediction | None) -> bool:
    """Whether one of our rows reopened its task for another answer."""
    return row is not None and not row.items and 0 <= (row.score or 0) - RECHECK_SCORE <= SCORE_SPREAD


def row_served(task: Task, annotation: Annotation) -> Prediction | None:
    """The latest of our rows when an annotation was made."""
    return next((row for row in reversed(our_rows(task)) if row.created_at <= annotation.created_at), None)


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
