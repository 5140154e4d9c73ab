"""`labelproof guidelines`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli import terminal
from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project

if TYPE_CHECKING:
    from agreement.report.records import Section
    from backend.desk import Desk

    Outcome = tuple[object, list[Section]]
    """What --json prints, and the same in words."""

_MOST_ROWS = 50


def guidelines(
    project: ProjectId,
    draft: Annotated[Path | None, typer.Option(help="Write a skeleton to this new Markdown file.")] = None,
    publish: Annotated[Path | None, typer.Option(help="Make this Markdown or HTML file the instructions.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Publish over what was written in Label Studio.")] = False,
    add_examples: Annotated[bool, typer.Option("--add-examples", help="Add hard examples from verdicts.")] = False,
    show: Annotated[int | None, typer.Option(metavar="VERSION", help="Print a version's text.")] = None,
    old: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="List this label's uses under the old rule. Repeat it, or give '*'."),
    ] = None,
    before: Annotated[
        int | None, typer.Option(metavar="VERSION", help="The version with the new rule.", show_default="the latest")
    ] = None,
    reopen: Annotated[bool, typer.Option("--reopen", help="Have the labels that --old lists made again.")] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Show the history of the guidelines, draft or publish them, and reopen labels made under an old rule."""

    from backend.workflow.guidelines import review, section, text_of
    from ls_bridge.errors import InputError

    if sum(map(bool, (draft, publish or add_examples, show is not None, old))) > 1:
        raise InputError("Do one thing at a time: --draft, --publish, --show or --old.")
    if (reopen or before is not None) and not old:
        raise InputError("Name the labels that the new rule touches, as in --old refunds --old delivery.")
    if replace and not publish:
        raise InputError("--replace goes with --publish FILE.")
    desk = open_project(project, data_dir)
    found: object
    sections: list[Section]
    if show is not None:
        text = text_of(desk, show)
        found, sections = {"version": show, "text": text}, []
        if not as_json:
            print("\n".join(map(terminal.plain, text.splitlines())))
    elif draft:
        found, sections = _draft(desk, draft)
    elif publish or add_examples:
        found, sections = _publish(desk, publish, add_examples=add_examples, replace=replace)
    elif old:
        found, sections = _old(desk, old, before, reopen=reopen)
    else:
        history = review(desk)
        found, sections = history, [section(history, desk, private=True)]
    terminal.show(found, sections, as_json=as_json)


def _draft(desk: "Desk", path: Path) -> "Outcome":
    from agreement.report.records import Section
    from backend.workflow.guideline_text import draft
    from ls_bridge.errors import InputError

    if path.suffix.lower() in (".html", ".htm"):
        raise InputError("The draft is Markdown. Give a name such as guidelines.md.")
    text = draft(desk)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror}. Give another name.") from error
    step = f"Fill in each TODO, then run `labelproof guidelines --project {desk.project.id} --publish {path}`."
    return {"file": str(path)}, [Section(f"Wrote {path}", (step,))]


def _publish(desk: "Desk", path: Path | None, *, add_examples: bool, replace: bool) -> "Outcome":
    from msgspec import structs

    from agreement.report.records import Section
    from agreement.wording import counted
    from backend.workflow.guideline_text import read_guidelines
    from backend.workflow.guidelines import publish, review, section
    from ls_bridge.client import Client

    client = Client(desk.service.label_studio_url, desk.service.api_key)
    done = publish(desk, client, read_guidelines(path) if path else None, add_examples=add_examples, replace=replace)
    desk.wake_worker()
    told = []
    if add_examples:
        none = "No new example: one needs a verdict that overruled someone, on a task outside the audit set."
        told.append(f"Added {counted(done.examples, 'example')} from verdicts." if done.examples else none)
    if done.examples_dropped:
        told.append("Examples that were added earlier are not part of your file. --add-examples brings them back.")
    if done.version is None:
        return done, [Section("The guidelines are unchanged", tuple(told))]
    told.append("Ask annotators to reload Label Studio, which then shows them the new text.")
    history = section(structs.replace(review(desk), is_shown=True), desk, private=True)
    return done, [Section(f"Published version {done.version}", tuple(told)), history]


def _old(desk: "Desk", labels: list[str], before: int | None, *, reopen: bool) -> "Outcome":
    from msgspec import structs

    from agreement.report.records import Link, Section
    from backend.workflow import old_rule
    from backend.workflow.guidelines import reopened_in_words

    found = (old_rule.reopen if reopen else old_rule.old_labels)(desk, labels, before)
    listing = old_rule.section(found, is_reopened=reopen)
    # In a table, a terminal would break the links.
    links = tuple(
        Link(f"{label}, by {name}, {time} UTC, version {version}", task.url)
        for task, label, name, time, version in listing.rows[:_MOST_ROWS]
        if isinstance(task, Link)
    )
    cut = (f"These are the first {_MOST_ROWS}; --json lists all.",) * (len(listing.rows) > _MOST_ROWS)
    sections = [Section(listing.title, listing.paragraphs + cut, links=links)]
    waiting = old_rule.still_open(desk)
    if reopen:
        desk.wake_worker()
    if waiting.tasks:
        links = tuple(Link(f"Task {task}", desk.task_url(task)) for task in waiting.stuck[:_MOST_ROWS])
        sections.append(Section("What happens next", tuple(reopened_in_words(waiting)), links=links))
    return structs.asdict(found) | {"reopened": waiting}, sections
