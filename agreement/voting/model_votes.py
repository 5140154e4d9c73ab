"""A model's probabilities as the answers of one more voter."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from agreement.answers import Answers, as_text
from agreement.coding import Codes, Floats
from ls_bridge.errors import InputError

_ITEMS_FOR_A_BAND = 100
_MOST_BANDS = 4


class _Band(NamedTuple):
    """Stands in the list of annotators for the model's answers of one degree of certainty."""

    number: int


def with_model(answers: Answers, probabilities: Any) -> Answers:
    """The model votes for its likeliest label. Its sure and unsure votes count as different voters', so that how far
    each can be trusted is learnt, and the probabilities need not be calibrated.
    """
    item, names, table = _table(answers, probabilities)
    if not np.isfinite(table).all() or (table < 0).any():
        raise InputError("The model's probabilities must be numbers from 0 to 1, with none missing.")
    place = {as_text(label): code for code, label in enumerate(answers.labels)}
    if not place.keys() & set(map(as_text, names)):
        raise InputError(f"None of the model's labels, such as {names[0]!r}, is among the annotators' labels.")
    labels = [*answers.labels, *(name for name in names if as_text(name) not in place)]
    place = {as_text(label): code for code, label in enumerate(labels)}
    vote = np.array([place[as_text(name)] for name in names])[table.argmax(axis=1)]
    sure, bands = table.max(axis=1), min(_MOST_BANDS, len(item) // _ITEMS_FOR_A_BAND + 1)
    band = np.searchsorted(np.quantile(sure, np.arange(1, bands) / bands), sure)
    people = [*answers.annotators, *map(_Band, range(bands))]
    return Answers.from_codes(
        (np.concatenate([answers.item, item]), answers.items),
        (np.concatenate([answers.annotator, len(answers.annotators) + band]), people),
        (np.concatenate([answers.label, vote]), labels),
        order=labels,
    )


def _table(answers: Answers, probabilities: Any) -> tuple[Codes, list[Any], Floats]:
    """The items that the model speaks of, its labels, and its probabilities for them."""
    if hasattr(probabilities, "iloc"):
        items, names, rows = list(probabilities.index), list(probabilities.columns), probabilities
    elif isinstance(probabilities, Mapping):
        items = list(probabilities)
        names = list(dict.fromkeys(name for row in probabilities.values() for name in row))
        rows = [[row.get(name, 0) for name in names] for row in probabilities.values()]
    else:
        items, names, rows = list(answers.items), list(answers.labels), probabilities
    try:
        table = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model's probabilities must be a table of numbers: {error}.") from error
    if table.shape != (len(items), len(names)):
        raise InputError(f"The probabilities need {len(items)} rows and {len(names)} columns, not {table.shape}.")
    place = {as_text(item): code for code, item in enumerate(answers.items)}
    item = np.array([place.get(as_text(name), -1) for name in items], dtype=np.int64)
    if not (item >= 0).any():
        raise InputError("None of the model's items is among the annotators' items.")
    return item[item >= 0], names, table[item >= 0]
