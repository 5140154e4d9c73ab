"""A model's labels for new items, as the bytes of a file."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from backend.desk import Desk
from backend.files.formats import csv_bytes, distinct_names, json_lines_bytes, json_list_bytes
from backend.files.texts import MACHINE, Item
from backend.learning.fields import Field, Form, Link
from backend.learning.links import AT_ONCE, fetch_text
from backend.learning.question import Question
from backend.learning.stored_model import StoredModel
from backend.learning.suggest import Proposal
from backend.workflow.export import Format, plain_value
from backend.workflow.final_labels import FinalAnswer
from ls_bridge.fetching import Fetcher, LinkError

_LINK = re.compile(r"[a-z0-9-]+://|/|upload/", re.IGNORECASE)
_ABOUT = ("confidence", "source")

_Answers = dict[str, FinalAnswer]


def as_shown(desk: Desk, question: Question, items: Sequence[Item]) -> tuple[list[Item], list[str]]:
    """The items with links fetched and markup stripped, and why any link failed. A link's column may hold the text."""
    fetcher = _fetcher(desk) if question.has_links else None
    failed = []

    def read(part: str, field: Field) -> str:
        if fetcher and field.is_link and _LINK.match(part):
            return fetch_text(fetcher, Link(part, field)).text or ""
        return field.plain(part)

    def shown(item: Item) -> Item:
        try:
            return Item(item.data, tuple(map(read, item.parts, question.shown)))
        except LinkError as error:
            failed.append(str(error))
            return Item(item.data, ())

    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list((threads.map if question.has_links else map)(shown, items)), failed


def prediction_bytes(
    model: StoredModel, items: Sequence[Item], kind: Format, advance: Callable[[int], None]
) -> Iterator[bytes]:
    """Each item in its place, with its own data. One without text gets no label.

    A lone control's answer is named `label`; several go by their controls' names.
    """
    proposals = model.predict([item.text for item in items], [_tagged(item, model.question) for item in items])

    def answered(item: Item, proposal: Proposal | None) -> tuple[dict[str, Any], _Answers]:
        advance(1)
        return item.data, model.answers(proposal, "model") if proposal else {}

    rows = map(answered, items, proposals)
    if kind == "json":
        return json_list_bytes(_task(data, answers) for data, answers in rows)
    controls = [one.control.name for one in model.question.kinds]
    added = [*(distinct_names(controls, ["data", *_ABOUT], "answer.") if len(controls) > 1 else ["label"]), *_ABOUT]

    def cells(answers: _Answers) -> list[Any]:
        values = [plain_value(answers[name]) if name in answers else None for name in controls]
        return [*values, *((_confidence(answers), MACHINE) if answers else (None, None))]

    if kind == "jsonl":
        return json_lines_bytes({"data": data, **dict(zip(added, cells(one), strict=True))} for data, one in rows)
    fields = list(dict.fromkeys(key for item in items for key in item.data))
    header = [*distinct_names(fields, added, "data."), *added]
    return csv_bytes(header, ([*map(data.get, fields), *cells(answers)] for data, answers in rows))


def _fetcher(desk: Desk) -> Fetcher:
    from ls_bridge.client import Client  # importing the SDK takes longer than labelling a short file

    client = Client(desk.service.label_studio_url, desk.service.api_key)
    return Fetcher(client.url, client.login, desk.project.id, desk.service.allowed_hosts)


def _tagged(item: Item, question: Question) -> str:
    """With the white space that reading took off, since offsets count it."""
    for part, field in zip(item.parts, question.shown, strict=False):
        if field.form is Form.TAGGED:
            cells = (field.value(item.data), *item.data.values())
            return next((cell for cell in cells if isinstance(cell, str) and cell.strip() == part), part)
    return ""


def _confidence(answers: _Answers) -> float:
    return round(math.prod(answer.confidence for answer in answers.values()), 4)


def _task(data: dict[str, Any], answers: _Answers) -> dict[str, Any]:
    if not answers:
        return {"data": data}
    result = [item for answer in answers.values() for item in answer.items]
    return {"data": data, "predictions": [{"result": result, "score": _confidence(answers), "model_version": MACHINE}]}
