"""The two labelled tables of a simulation, with one set of labels for both."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from active_learning.lanes import content_of
from active_learning.simulation import LabelledText
from active_learning.text import label_as_text
from agreement.files import grid
from agreement.files.cells import usual_spellings
from agreement.files.reader import blaming
from agreement.wording import counted, listed
from backend.files.texts import read_labelled
from backend.learning.finding import find_question
from ls_bridge.config import Choice
from ls_bridge.errors import InputError


@dataclass(frozen=True, slots=True)
class Trial:
    names: list[str]
    pool: list[LabelledText]
    test: list[LabelledText]
    notes: list[str]


def read_trial(
    pool: Path, test: Path, config: Path | None, text_column: str | None, label_column: str | None, unclear: str
) -> Trial:
    """As in a project, the `unclear` label is never learnt or suggested."""
    notes: list[str] = []
    offered, barred = _choices(config, unclear) if config else ([], set())
    barred.add(unclear.strip().casefold())
    pool_rows, test_rows = (_rows(path, text_column, label_column, barred, notes) for path in (pool, test))
    found = sorted({label for _, label in pool_rows}, key=str.casefold)
    choices = offered or [Choice(label, label) for label in found]
    places = {name: place for place, choice in enumerate(choices) for name in (choice.caption, choice.label)}
    spelling = usual_spellings(Counter(label for _, label in pool_rows + test_rows), places)
    if len(found) < 2:
        raise InputError(f"{pool}: All its texts have the label {found[0]!r}. A model needs two labels or more.")
    if unknown := [repr(label) for label in found if spelling[label] not in places]:
        raise InputError(f"{pool}: It has the labels {listed(unknown)}, which {config} does not list.")
    if foreign := [label for _, label in test_rows if spelling[label] not in places]:
        names = listed(sorted(set(map(repr, foreign))))
        if len(foreign) == len(test_rows):
            raise InputError(f"{test}: None of its labels ({names}) occurs in {pool}. Name them alike in both.")
        notes.append(f"Counted as errors: {counted(len(foreign), 'test text')} with a label not in the pool ({names}).")
    in_pool = {content_of(text) for text, _ in pool_rows}
    if shared := sum(content_of(text) in in_pool for text, _ in test_rows):
        notes.append(f"Also in the pool, which can flatter the accuracy: {counted(shared, 'test text')}.")
    return Trial(
        [label_as_text(choice.caption, choice.hint) for choice in choices],
        [(text, places[spelling[label]]) for text, label in pool_rows],
        [(text, places.get(spelling[label], -1)) for text, label in test_rows],
        notes,
    )


def _rows(
    path: Path, text_column: str | None, label_column: str | None, barred: set[str], notes: list[str]
) -> list[tuple[str, str]]:
    read = read_labelled(path, text_column, label_column)
    rows = [(text, label) for text, label in read if label]
    if unlabelled := len(read) - len(rows):
        notes.append(f"Left out of {path}: {counted(unlabelled, 'text')} without a label.")
    clear = [(text, label) for text, label in rows if label.casefold() not in barred]
    if not clear:
        raise InputError(f"{path}: All its texts have the `unclear_label`, which a model never learns.")
    if unclear := len(rows) - len(clear):
        notes.append(f"Left out of {path}: {counted(unclear, 'text')} with the `unclear_label`, which is never learnt.")
    return clear


def _choices(config: Path, unclear: str) -> tuple[list[Choice], set[str]]:
    """Those that a model may give, and the names of the others in lower case."""
    with blaming(str(config)):
        question, reasons = find_question(grid.decode(grid.read_bytes(config)), unclear)
        if question is None or question.single is None:
            raise InputError(" ".join(["A simulation needs a single-choice Choices about a text.", *reasons]))
    offered = [path[-1] for path in question.single.paths]
    others = (choice for choice in question.single.control.choices if choice not in offered)
    return offered, {name.casefold() for choice in others for name in (choice.caption, choice.label)}
