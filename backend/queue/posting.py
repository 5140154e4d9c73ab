"""Adding one row to the queue."""

from http import HTTPStatus
from typing import TYPE_CHECKING

from msgspec import structs

from ls_bridge.errors import ServerError
from ls_bridge.exposure import VERSION
from ls_bridge.records import ResultItem, Task

if TYPE_CHECKING:
    from ls_bridge.client import Client


def add_row(client: "Client", task: Task, result: list[ResultItem], score: float) -> list[Task]:
    """The task as it is now, for the mirror; nothing if it has been deleted since the last sync."""
    try:
        row = client.create_prediction(task.id, result, score, VERSION)
    except ServerError as error:
        if error.status == HTTPStatus.BAD_REQUEST and "does not exist" in str(error):
            return []
        raise
    return [structs.replace(task, predictions=(*task.predictions, row), total_predictions=task.total_predictions + 1)]
