"""Tables as a study."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agreement.answers import SETS, Answers, Scale
from agreement.coding import Codes, encode
from agreement.files import cells
from agreement.files.grid import Column
from agreement.files.layouts import Block, Layout
from agreement.study import Question, Study
from agreement.tasks import order_of, scale_of, why_unscored
from agreement.wording import listed
from ls_bridge.config import Control, LabellingConfig
from ls_bridge.errors import InputError

_LIKE_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


def study_of_tables(
    title: str,
    layouts: Sequence[Layout],
    config: LabellingConfig | None,
    scale: Scale | None,
    order: Sequence[str] | None,
) -> Study:
    if len({layout.numbered_rows for layout in layouts}) > 1:
        raise InputError("The tables can't be joined row by row. Give each a column named 'item'.")
    blocks: dict[str, list[Block]] = {}
    for layout in layouts:
        for block in layout.blocks:
            blocks.setdefault(block.question, []).append(block)
    controls = [control for control in config.controls if not why_unscored(control)] if config else []
    by_name = {control.name: control for control in controls}
    only = controls[0] if len(controls) == len(blocks) == 1 else None
    questions = tuple(_question(name, blocks[name], by_name.get(name, only), scale, order) for name in sorted(blocks))
    return Study(title, questions, notes=tuple(dict.fromkeys(layout.note for layout in layouts)))


def _question(
    name: str, blocks: Sequence[Block], control: Control | None, scale: Scale | None, order: Sequence[str] | None
) -> Question:
    known = order or (control.labels if control else ())
    uses = _uses([block.label for block in blocks])
    spelling = cells.usual_spellings(uses, known)
    texts = sorted(set(spelling.values()))
    given = scale or (scale_of(control) if control else "ordinal" if order else None)
    scale = given or cells.implied_scale(texts)
    if scale == "edit":
        spelling, texts = {text: text for text in uses}, list(uses)
    value_of = dict(zip(texts, cells.values(texts, scale), strict=True))
    people = cells.usual_spellings(_uses([block.annotator for block in blocks]))
    answers = Answers.from_codes(
        _joined([block.item for block in blocks], cells.identifier),
        _joined([block.annotator for block in blocks], people.get),
        _joined([block.label for block in blocks], lambda text: value_of[spelling[text]] if text in uses else None),
        scale=scale,
        order=order or (order_of(control, list(value_of.values())) if control and scale not in SETS else None),
    )
    notes = []
    if respelled := [
        f"“{text}” as “{usual}”" for text, usual in spelling.items() if text != usual != cells.identifier(text)
    ]:
        notes.append(f"Read {listed(respelled)}.")
    if blanks := [f"“{text}”" for text in texts if text.casefold() in _LIKE_MISSING]:
        notes.append(f"Counted as a label: {listed(blanks)}. Where that means no answer, empty the cell.")
    if given is None and scale == "nominal" and len(texts) > 2 and all(map(cells.is_number, texts)):
        notes.append("The numbers are read as categories. If they are grades, add --scale ordinal.")
    return Question(name, answers, notes=tuple(notes))


def _uses(columns: Sequence[Column]) -> Counter[str]:
    uses: Counter[str] = Counter()
    for column in columns:
        counts = np.bincount(column.codes)
        used = np.flatnonzero(counts[1:]) + 1
        uses.update(dict(zip(map(column.texts.__getitem__, used.tolist()), counts[used].tolist(), strict=True)))
    return uses


def _joined(columns: Sequence[Column], meaning: Callable[[str], Any]) -> tuple[Codes, list[Any]]:
    """The columns end to end, coded by what their texts mean."""
    # The blocks of a wide table share one list of item names.
    lists = {id(column.texts): column.texts for column in columns}
    starts = dict(zip(lists, np.cumsum([0, *map(len, lists.values())]).tolist(), strict=False))
    codes, values = encode([meaning(text) for texts in lists.values() for text in texts])
    return codes[np.concatenate([column.codes + starts[id(column.texts)] for column in columns])], values
