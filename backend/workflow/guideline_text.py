"""Writing guidelines: a skeleton in Markdown for the lead to fill in, and worked examples from verdicts."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, zip_longest
from pathlib import Path

from markdown_it import MarkdownIt
from msgspec import Struct
from sqlalchemy import exists, select

from active_learning.lanes import Lane, lane_of
from agreement.wording import counted, listed
from backend.desk import Desk
from backend.store.calls import has_verdict
from backend.store.schema import answers, tasks
from backend.store.votes import answered_by_at_least, ballots, counts
from backend.workflow.answer_labels import labels_of
from backend.workflow.audit import unclear_labels
from ls_bridge.errors import InputError
from ls_bridge.records import Task
from ls_bridge.results import shown_text

MOST_EXAMPLES = 20
LARGEST = 1_000_000  # bytes
_MOST_PAIRS = 10
_LONGEST_QUOTE = 500
_SHORTEST_TELLTALE = 30  # a shorter text may stand in the guidelines by chance
_TODO = "TODO:"
_MARKDOWN = MarkdownIt("commonmark").enable("table")

# Label Studio takes away margins and bullets, and empties style attributes.
_STYLE = """<style>
.guidelines h1 { font-size: 1.4em; margin: 0 0 .5em }
.guidelines h2, .guidelines h3 { font-size: 1.15em; margin: 1em 0 .4em }
.guidelines p, .guidelines li { margin: .4em 0 }
.guidelines ul { list-style: disc; padding-left: 1.5em }
.guidelines ol { list-style: decimal; padding-left: 1.5em }
.guidelines blockquote { border-left: 3px solid gray; padding-left: 1em }
.guidelines th, .guidelines td { padding: .2em 1em .2em 0; text-align: left }
</style>"""


class Example(Struct, frozen=True):
    task: int
    text: str
    """Empty where the task shows no text."""
    answer: tuple[str, ...]
    rejected: tuple[str, ...]


def draft(desk: Desk) -> str:
    """Definitions, rules for overlaps, hard examples and a way out, with a TODO wherever only the lead can say."""
    examples = hard_examples(desk)
    parts = [
        f"# {_escaped(desk.project.title or 'Guidelines')}",
        f"{_TODO} say in a sentence what the labels are for.",
        *_definitions(desk),
        "## When two labels fit",
        "\n".join(_overlap_rules(desk))
        or f"{_TODO} say which label wins. A pilot shows the pairs that people confuse.",
        "## When none fits",
        _way_out(desk),
        *([_examples_in_markdown(desk, examples, "Hard examples")] if examples else []),
    ]
    return "\n\n".join(parts) + "\n"


def read_guidelines(path: Path) -> str:
    """A file's text as instructions. HTML passes through; all else is Markdown."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
        if len(content) > LARGEST:
            raise InputError(f"{path} is larger than 1 MB. Link to images, and leave them out of the file.")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as Markdown or HTML, in UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as Markdown or HTML, in UTF-8.")
    return text if path.suffix.lower() in (".html", ".htm") else from_markdown(text)


def from_markdown(text: str) -> str:
    if left := [number for number, line in enumerate(text.splitlines(), 1) if _TODO in line]:
        where = f"{'Line' if len(left) == 1 else 'Lines'} {listed([str(number) for number in left])}"
        raise InputError(
            f"{where} of the guidelines still {'has' if len(left) == 1 else 'have'} a TODO to fill in or delete."
        )
    return _rendered(text)


def with_examples(desk: Desk, instructions: str) -> tuple[str, int]:
    """The instructions with the hard examples that they lack at their end, and how many those are."""
    examples = hard_examples(desk, instructions)
    if not examples:
        return instructions, 0
    heading = "More hard examples" if "Hard examples" in instructions else "Hard examples"
    added = _rendered(_examples_in_markdown(desk, examples, heading), is_styled=_STYLE in instructions)
    return f"{instructions}\n{added}", len(examples)


def hard_examples(desk: Desk, instructions: str = "") -> list[Example]:
    """Verdicts that overruled someone, the most disputed first, taking each kind of mistake in turn.

    Never an audit task or a text that is, or would become, one: annotators would know the test's answers.
    """
    copy = tasks.alias("copy").c
    is_safe = ~exists().where(copy.project == tasks.c.project, copy.content == tasks.c.content, copy.lane == Lane.AUDIT)
    quoted, seen = _words(_visible(instructions)), set()
    kinds = defaultdict(list)
    for ballot in ballots(desk.mirror, has_verdict(desk.project), is_safe):
        [reading] = desk.mirror.read([ballot.task])
        if reading and lane_of(reading.content, audit_share=desk.settings.audit_share, random_share=0) is Lane.AUDIT:
            continue
        answer = labels_of(ballot.verdict) if ballot.verdict else []
        others = [used for vote in ballot.task.annotations if set(used := labels_of(vote)) != set(answer)]
        text = _quote(desk, ballot.task)
        key = _words(f"“{text}”" if text else f"Task {ballot.task.id}:")
        if answer and others and key not in quoted and key not in seen:
            seen.add(key)
            rejected = tuple(sorted({label for used in others for label in used} - set(answer)))
            kinds[frozenset((*answer, *rejected))].append(
                (len(others), Example(ballot.task.id, text, tuple(answer), rejected))
            )
    ranked = [sorted(kind, key=lambda found: -found[0]) for kind in sorted(kinds.values(), key=len, reverse=True)]
    return [found[1] for turn in zip_longest(*ranked) for found in turn if found][:MOST_EXAMPLES]


def audit_tasks_quoted(desk: Desk, instructions: str) -> list[int]:
    """The audit tasks whose whole text stands in the instructions."""
    words = _words(_visible(instructions))
    return [
        task.id
        for page in (desk.mirror.pages(tasks.c.lane == Lane.AUDIT) if desk.question else ())
        for task in page
        if desk.question
        and len(text := _words(shown_text(task.data, desk.question.fields))) >= _SHORTEST_TELLTALE
        and text in words
    ]


def _rendered(markdown: str, *, is_styled: bool = False) -> str:
    if not (body := _MARKDOWN.render(markdown)):
        return ""
    return f'<div class="guidelines">\n{body}{"" if is_styled else _STYLE}</div>'


def _definitions(desk: Desk) -> Iterator[str]:
    controls = desk.mirror.rows.config.controls
    for control in controls:
        yield "## What each label means" if len(controls) == 1 else f"## {_escaped(control.name)}"
        lines = [
            f"- **{_escaped(choice.caption)}**: {_escaped(choice.hint) or f'{_TODO} define it in a sentence or two.'}"
            for choice in control.choices
            if not _is_unclear(desk, choice.label, choice.caption)
        ]
        yield "\n".join(lines) or f"{_TODO} say what a right answer looks like."


def _overlap_rules(desk: Desk) -> Iterator[str]:
    """For the pairs of labels that different people have most often given to one task."""
    shared = select(tasks.c.id).where(desk.mirror.in_project, answered_by_at_least(2))
    query = select(answers.c.task, answers.c.label).where(
        counts(desk.project), answers.c.task.in_(shared), answers.c.label.is_not(None)
    )
    given, unclear = defaultdict(set), unclear_labels(desk)
    with desk.engine.connect() as connection:
        for task, label in connection.execute(query):
            if label not in unclear:
                given[task].add(label)
    pairs = Counter(pair for labels in given.values() for pair in combinations(sorted(labels), 2))
    for pair, size in pairs.most_common(_MOST_PAIRS):
        split = f"People split on {counted(size, 'task')}."
        yield f"- {_named(desk, pair, ' or ')}: {_TODO} say which wins, and when. {split}"


def _way_out(desk: Desk) -> str:
    controls = desk.mirror.rows.config.controls
    choices = [choice for control in controls for choice in control.choices]
    found = next((choice.caption for choice in choices if _is_unclear(desk, choice.label, choice.caption)), None)
    if not choices:
        return "Don't guess. Skip the task, and tell the lead."
    advice = f"Don't guess. Choose **{_escaped(found or desk.choices.unclear_label)}**, and a reviewer will decide."
    lacking = f"\n\n{_TODO} the project has no such label yet. Add it under Settings → Labeling Interface."
    return advice if found else advice + lacking


def _is_unclear(desk: Desk, *names: str) -> bool:
    return desk.choices.unclear_label.casefold() in map(str.casefold, names)


def _examples_in_markdown(desk: Desk, examples: Sequence[Example], heading: str) -> str:
    lines = []
    for example in examples:
        link = f"[Task {example.task}](<{desk.task_url(example.task)}>):"
        wrong = f", not {_named(desk, example.rejected, ' or ', '')}" if example.rejected else ""
        subject = f"“{_escaped(example.text)}” is" if example.text else link
        lines.append(f"- {subject} {_named(desk, example.answer, ', ')}{wrong}.")
    return "\n".join([f"## {heading}", "", *lines])


def _named(desk: Desk, labels: Sequence[str], joint: str, stress: str = "**") -> str:
    """Labels as annotators read them."""
    captions = {
        choice.label: choice.caption for control in desk.mirror.rows.config.controls for choice in control.choices
    }
    return joint.join(f"{stress}{_escaped(captions.get(label, label))}{stress}" for label in labels)


def _quote(desk: Desk, task: Task) -> str:
    shown = [control.shown for control in desk.mirror.rows.config.controls if control.shown]
    fields = dict.fromkeys(field for one in shown if one.tag == "text" and not one.from_url for field in one.fields)
    text = _one_line(shown_text(task.data, fields))
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"


def _one_line(text: str) -> str:
    shown = text if text.isprintable() else "".join(sign if sign.isprintable() else " " for sign in text)
    return " ".join(shown.split())


def _escaped(text: str) -> str:
    """Text that Markdown shows as it is, anywhere but at the start of a line.

    >>> _MARKDOWN.renderInline(_escaped("<b>5 * 3</b> &amp; [x](y) TODO: pay"))
    '&lt;b&gt;5 * 3&lt;/b&gt; &amp;amp; [x](y) TODO: pay'
    """
    return re.sub(r"[\\`*_\[\]<>&|#]|(?<=TODO):", r"\\\g<0>", _one_line(text))


def _visible(instructions: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", instructions))


def _words(text: str) -> str:
    return _one_line(text).casefold()
