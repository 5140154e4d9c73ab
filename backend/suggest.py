"""Turning a model's view of a task into a suggestion."""

from active_learning.features import Packed, unpack
from active_learning.lanes import Lane
from backend.question import Question, Reading
from backend.store.ledger import Suggestion, new_key
from backend.store.models import Model
from ls_bridge.results import choice_item

_SMALLEST_RECORDED = 0.0005


def suggest(
    question: Question,
    model: Model,
    vector: Packed,
    reading: Reading,
    *,
    project_uid: str,
    task: int,
    score: float,
) -> Suggestion:
    """The likeliest label. On an audit task it is withheld: only the ledger has it."""
    probabilities = model.classifier.probabilities(unpack([vector]))[0]
    labels = question.control.labels
    key = new_key()
    return Suggestion(
        key=key,
        project_uid=project_uid,
        task=task,
        content=reading.content,
        lane=reading.lane,
        withheld=reading.lane is Lane.AUDIT,
        result=[choice_item(question.control, labels[probabilities.argmax()], key)],
        probabilities={
            label: round(share, 4)
            for label, share in zip(labels, probabilities.tolist(), strict=True)
            if share >= _SMALLEST_RECORDED
        },
        model=model.number,
        score=score,
    )
