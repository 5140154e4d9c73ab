"""The usual names of a table's columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# Within a role, an earlier name wins: in a table with `task` and `id`, the item is the task.
_NAMES = {
    "item": "item task unit subject example sample document doc instance question hit record case id image img file "
    "filename sentence tweet ticket message text index row no nr",
    "annotator": "annotator worker rater coder labeler labeller judge reviewer observer assessor grader reader "
    "contributor performer completedby labeledby labelledby annotatedby user username participant expert person who",
    "label": "label answer rating annotation judgment judgement response choice class category code vote score grade "
    "tag decision value result output",
}
_RANKS = {role: {name: rank for rank, name in enumerate(names.split())} for role, names in _NAMES.items()}
_QUESTIONS = {"control", "fromname", "criterion", "dimension", "aspect", "variable"}
_SUFFIX = re.compile(r"(?<=.)(id|name|number|no|key|email|s)$")
_ASIDES = re.compile(
    r"(comment|note|remark|date|time|timestamp|datetime|created|createdat|updated|updatedat|duration|leadtime|"
    r"seconds|confidence|url|source|batch|split|content|body|title|description|gold|goldlabel|truth|groundtruth|"
    r"truelabel|consensus|majority|final|finallabel|agree|agreement|match|unnamed\d+)s?"
)


class Roles(NamedTuple):
    """The place of each kind of column, if the table has it."""

    item: int | None
    annotator: int | None
    label: int | None


def roles(header: Sequence[object]) -> Roles:
    """Find the columns of a long table, whatever their letter case, spacing or order.

    >>> roles(["Worker ID", "task", "Answer"])
    Roles(item=1, annotator=0, label=2)
    """
    found = {
        role: [(rank, place) for place, name in enumerate(header) if (rank := _rank(name, role)) is not None]
        for role in _RANKS
    }
    return Roles(**{role: min(ranked)[1] if ranked else None for role, ranked in found.items()})


def is_label(name: object) -> bool:
    return _rank(name, "label") is not None


def label_columns(header: Sequence[object]) -> list[int]:
    """The places of the columns named as labels, the likeliest first. Of `label` and `label_id`, only `label`."""
    ranked = sorted((rank, place) for place, name in enumerate(header) if (rank := _rank(name, "label")))
    return [
        place for (stem, coded), place in ranked if not (coded and any(rank == (stem, False) for rank, _ in ranked))
    ]


def is_question(name: object) -> bool:
    """Whether a column says which of several questions a row answers."""
    return _plain(name) in _QUESTIONS


def is_aside(name: object) -> bool:
    """Whether a column describes the item or the work, and so holds nobody's answers."""
    return _rank(name, "item") is not None or _ASIDES.fullmatch(_plain(name)) is not None


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _rank(name: object, role: str) -> tuple[int, bool] | None:
    plain = _plain(name)
    stem = plain if plain in _RANKS[role] else _SUFFIX.sub("", plain)
    if stem not in _RANKS[role]:
        return None
    # `item_id` identifies better than `item`, but `label` says more than `label_id`.
    return _RANKS[role][stem], (stem == plain) != (role == "label")
