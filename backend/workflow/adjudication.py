"""Adjudication: how many tasks wait for a verdict, and how to give one."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from agreement.report.records import Link, Section
from agreement.wording import counted, listed
from backend.data_manager.tabs import DISAGREEMENTS, tab_url
from backend.desk import Desk
from backend.store.calls import has_verdict
from backend.store.changes import Changes
from backend.store.snapshots import load_snapshot
from backend.workflow.disputes import Cause, Dispute, Docket


class Waiting(Struct, frozen=True):
    """The finished tasks that need a verdict, each under one cause. The worker keeps this as a snapshot."""

    disagreements: int
    unclear: int
    unanswered: int

    @classmethod
    def of(cls, disputes: Sequence[Dispute]) -> "Waiting":
        causes = Counter(dispute.cause for dispute in disputes)
        return cls(causes[Cause.DISAGREEMENT], causes[Cause.UNCLEAR], causes[Cause.UNANSWERED])

    @property
    def total(self) -> int:
        return self.disagreements + self.unclear + self.unanswered


class Adjudication(Struct, frozen=True):
    waiting: Waiting
    verdicts: int
    """The tasks that have one."""
    has_reviewer: bool
    url: str | None
    """The Disagreements tab."""


def review(desk: Desk) -> Adjudication:
    if kept := load_snapshot(desk.engine, desk.project.id, Waiting):
        waiting = kept.body
    else:
        docket = Docket(desk.mirror, desk.choices.unclear_label)
        docket.refresh()
        waiting = Waiting.of(docket.disputes)
    url = tab_url(desk.server, desk.project.id, Changes(desk.engine, desk.project.uid), DISAGREEMENTS)
    return Adjudication(waiting, desk.mirror.count(has_verdict(desk.project)), bool(desk.stored.state.reviewers), url)


def section(found: Adjudication, desk: Desk, *, private: bool) -> Section:
    waiting = found.waiting
    settled = f" A reviewer has settled {counted(found.verdicts, 'task')}." if found.verdicts else ""
    if not waiting.total:
        return Section("Adjudication", (f"No task is waiting for a verdict.{settled}",))
    causes = {
        "on which people disagree": waiting.disagreements,
        f"marked “{desk.choices.unclear_label}”": waiting.unclear,
        "with no answer that counts": waiting.unanswered,
    }
    parts = listed([f"{counted(count, 'task')} {cause}" for cause, count in causes.items() if count])
    if found.has_reviewer:
        who = listed(list(desk.stored.state.reviewers)) if private else "a reviewer"
        step = (
            f"Signed in as {who}, open a row of the Disagreements tab. Choose Duplicate Annotation on the best answer, "
            "or create a new annotation, and submit. Don't press Update: that overwrites someone's answer."
        )
    else:
        step = (
            f"Name a reviewer first, with `labelproof set --project {desk.project.id} reviewers=EMAIL`. "
            "Until then, no answer counts as a verdict."
        )
    links = (Link("Open the Disagreements tab", found.url),) if found.url else ()
    return Section("Adjudication", (f"Waiting for a verdict: {parts}.{settled}", step), links=links)
