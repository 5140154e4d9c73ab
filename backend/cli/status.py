"""`labelproof status`."""

import time
from typing import TYPE_CHECKING

from backend.cli.options import AsJson, DataDir, ProjectId
from backend.cli.projects import open_project
from backend.cli.terminal import plain, print_json
from backend.means import UPSTREAM

if TYPE_CHECKING:
    from agreement import Estimate
    from backend.status import Status


def status(project: ProjectId, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show a project's model, queue, edit rates, flags and problems."""

    from backend.status import read_status

    desk = open_project(project, data_dir)
    found = read_status(desk.engine, project, desk.settings, time.time())
    if as_json:
        print_json(found)
    else:
        _show(found)


def _show(found: "Status") -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    synced = f"synced {found.synced_at:%Y-%m-%d %H:%M:%S} UTC" if found.synced_at else "not synced yet"
    console.print(plain(f"{found.title} (project {found.project}), {synced}"), style="bold")
    for problem in found.problems:
        console.print(plain(f"! {problem}"), style="yellow", soft_wrap=True)
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    facts.add_column(overflow="fold")
    for heading, text in _facts(found):
        facts.add_row(heading, plain(text))
    console.print(facts)

    rates = Table(box=None, pad_edge=False)
    for heading in ("Annotator (on the panel)", "Suggestions", "Edit rate (95%)", "Over time, in %"):
        rates.add_column(heading, overflow="fold")
    rows = [(plain(person.name), person.pseudonym, person) for person in found.annotators]
    for name, pseudonym, rate in [*rows, ("Team", None, found.team)]:
        who = f"{name}\n  ({plain(pseudonym)})" if pseudonym and pseudonym != name else name
        course = " ".join(f"{100 * (period.edit_rate.value or 0):.0f}" for period in rate.over_time)
        rates.add_row(who, f"{rate.suggestions:,}", _percent(rate.edit_rate), course)
    console.print()
    console.print(rates)
    for person in (person for person in found.annotators if person.suggestions):
        mark, style = ("FLAGGED ", "bold red") if person.flagged else ("", "")
        console.print(plain(f"{mark}{person.name}: {person.evidence}"), style=style, soft_wrap=True)


def _facts(found: "Status") -> list[tuple[str, str]]:
    queue, model = found.queue, found.model
    learnt = f"Trained on {model.labelled_tasks:,} labelled tasks; encoder {model.encoder}" if model else "None"
    order = "Most useful first" if queue.ranking else "Not ranked at present"
    lasts = f", about {queue.reserve_minutes:.0f} min of work" if queue.reserve_minutes is not None else ""
    facts = [
        ("Next", found.next_step),
        ("Under way", " ".join(found.progress)),
        ("Model", UPSTREAM.capitalize() if model and model.encoder == UPSTREAM else learnt),
        ("Queue", f"{order}. {queue.open:,} of {queue.tasks:,} tasks are open; {queue.waiting:,} are queued{lasts}."),
        ("Audit", f"{queue.audit_served:,} blind tasks answered, {queue.audit_complete:,} of them by two people."),
        ("Agreement", found.agreement),
        ("Edits", found.advice),
        ("Anchoring", found.anchoring.sentence),
        ("Canaries", found.canaries.sentence),
        (
            "Waiting",
            ", ".join(f"{number:,} for another answer ({reason})" for reason, number in queue.rechecks.items()),
        ),
        ("Panel", found.panel),
        ("Changed", " ".join(found.changes)),
    ]
    return [(heading, text) for heading, text in facts if text]


def _percent(estimate: "Estimate") -> str:
    from agreement.wording import interval, number

    if estimate.value is None:
        return "none yet"
    return f"{number(estimate.value, percent=True)} ({interval(estimate, percent=True)})"
