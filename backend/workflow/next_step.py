"""The one thing that a lead should do now."""

from typing import NamedTuple

from agreement.report import Section
from agreement.report.advice import BANDS
from agreement.wording import counted, listed
from backend.store.calls import Reason, called_for, is_waiting
from backend.store.schema import calls, tasks
from backend.workflow.overview import Overview
from backend.workflow.pilot_report import WITHOUT_A_PAIR, decision_sentence
from backend.workflow.reach import recent_team, within_reach

_ENOUGH_AUDITED = 20
_WORTH_A_SITTING = 10
_ALONE_AFTER = 50  # suggestions; until then, colleagues may be yet to start


class Step(NamedTuple):
    action: str
    why: str
    part: str
    """Where on the dashboard it is done."""
    command: str = ""


def next_step(found: Overview, *, private: bool) -> Step:
    """Without `private`, it is the next step that names nobody."""
    # Until the guidelines are clear, someone who is out of step may well be right.
    rules = (
        (_stamping, _groundwork, _old_labels, _drifting, _upkeep) if private else (_groundwork, _old_labels, _upkeep)
    )
    return next(filter(None, (rule(found) for rule in rules)), None) or _finish(found)


def section(step: Step, project_id: int) -> Section:
    name, _, options = step.command.partition(" ")
    command = f"labelproof {name} --project {project_id} {options}".strip()
    how = f" Use the dashboard, or `{command}`." if name else ""
    return Section(f"Next: {step.action}", (step.why + how,), place="top")


def _stamping(found: Overview) -> Step | None:
    if flagged := [person.name for person in found.status.annotators if person.flagged]:
        return Step(f"talk to {listed(flagged)}", "They change far fewer suggestions than expected.", "annotators")
    return None


def _drifting(found: Overview) -> Step | None:
    if drifting := [found.desk.name_of(alert.annotator) for alert in found.drift.alerts]:
        return Step(f"go through the guidelines with {listed(drifting)}", "They have drifted from the rest.", "drift")
    return None


def _groundwork(found: Overview) -> Step | None:
    """Guidelines and pilots, until a round passes or the audit lane shows that people agree."""
    latest = found.pilots.rounds[-1] if found.pilots.rounds else None
    if latest and latest.decision == "under way":
        how = "Annotators press Label All Tasks. If fewer people take part than it asks for, end it when they are done."
        return Step("let the pilot finish", f"{decision_sentence(latest)} {how}", "pilot", "pilot --stop")
    if (latest and latest.decision == "go") or _is_done(found) or _audit_shows_agreement(found):
        return None
    if latest is None and not found.guidelines.has_guidelines:
        why = "Without them, each annotator follows a rule of their own."
        return Step("write the guidelines", why, "guidelines", "guidelines --draft guidelines.md")
    if found.desk.stored.state.standby or _is_alone(found):  # no pilot can be run
        return None
    if latest is None:
        why = "It shows whether three people read the guidelines alike, before you pay for many labels."
        return Step("run a pilot", why, "pilot", "pilot")
    if latest.decision == "too few answers":
        return Step("run a larger pilot", decision_sentence(latest), "pilot", "pilot")
    if any(era.since.timestamp() > latest.started for era in found.guidelines.versions):
        return Step(
            f"run pilot round {latest.number + 1}", "It tests the new guidelines on fresh tasks.", "pilot", "pilot"
        )
    pairs = listed([f"“{split.pair.first}” from “{split.pair.second}”" for split in latest.splits])
    rule = f"Add a rule that tells {pairs}." if pairs else WITHOUT_A_PAIR
    return Step("fix the guidelines", f"{decision_sentence(latest)} {rule}", "guidelines", "guidelines --publish FILE")


def _old_labels(found: Overview) -> Step | None:
    """Once a new rule has passed its pilot, the disputes of the rounds before it are best made again."""
    rounds, desk = found.pilots.rounds, found.desk
    pairs = [split.pair for one in rounds[:-1] for split in one.splits]
    is_changed = any(era.since.timestamp() > rounds[0].started for era in found.guidelines.versions) if pairs else False
    if not is_changed or desk.stored.state.standby or desk.mirror.count(called_for(desk.project, Reason.OLD_RULE)):
        return None
    if found.adjudication.verdicts >= sum(pair.items for pair in pairs):  # the lead chose to have them settled
        return None
    labels = listed(
        [f"“{label}”" for label in dict.fromkeys(label for pair in pairs for label in (pair.first, pair.second))]
    )
    why = f"Earlier answers of {labels} may break the new rule, and they still train the model."
    return Step("reopen the labels made under the old rule", why, "guidelines", "guidelines --old LABEL --reopen")


def _upkeep(found: Overview) -> Step | None:
    """Reviews wait until they are worth a sitting, or labelling is over."""
    enough = 1 if _is_done(found) else _WORTH_A_SITTING
    if (waiting := found.adjudication.waiting.total) >= enough:
        size = counted(waiting, "task")
        if found.adjudication.has_reviewer:
            return Step(f"give verdicts on {size}", "They are in the Disagreements tab, worst first.", "adjudication")
        return Step("name a reviewer", f"Someone must settle {size} in dispute.", "adjudication", "set reviewers=EMAIL")
    if len(found.errors.suspects) >= enough and not found.errors.waiting and _can_recheck(found):
        errors = counted(len(found.errors.suspects), "likely error")
        return Step(f"recheck {errors}", "The model firmly disagrees with these labels.", "errors", "errors --recheck")
    return None


def _finish(found: Overview) -> Step:
    queue = found.status.queue
    if not _is_done(found):
        return Step("go on labelling", f"{queue.open:,} of {counted(queue.tasks, 'task')} are open.", "curve")
    desk = found.desk
    if waiting := desk.mirror.count(is_waiting(desk.project, calls.c.reason != Reason.PILOT), within_reach(desk)):
        why = "They are served to someone who has not answered them, while that person is at work."
        return Step(f"get another answer on {counted(waiting, 'task')}", why, "adjudication")
    if not queue.tasks:
        return Step("import tasks", "The project has none.", "guidelines")
    if not queue.open:
        why = "Every task is labelled."
    elif _is_exhausted(found):
        why = f"Everyone has answered or skipped the {counted(queue.open, 'task')} still open."
    else:
        why = "More labels no longer help the model."
    return Step("export the labels", why, "export", "export --out labels.csv")


def _is_done(found: Overview) -> bool:
    return found.curve.curve.outlook == "flat" or _is_exhausted(found)


def _is_exhausted(found: Overview) -> bool:
    """Whether Label All Tasks has nothing left for anyone on the team."""
    mirror = found.desk.mirror
    if mirror.tally.untouched:
        return False
    return not mirror.count(tasks.c.is_open, within_reach(found.desk))


def _is_alone(found: Overview) -> bool:
    if len(team := recent_team(found.desk)) != 1:
        return False
    return any(person.id in team and person.suggestions >= _ALONE_AFTER for person in found.status.annotators)


def _can_recheck(found: Overview) -> bool:
    suspects = tasks.c.id.in_([one.task for one in found.errors.suspects])
    return not found.desk.stored.state.standby and bool(found.desk.mirror.count(suspects, within_reach(found.desk)))


def _audit_shows_agreement(found: Overview) -> bool:
    scored = [control for control in found.agreement.controls if control.items]
    return bool(scored) and all(
        control.basis in ("audit", "blind") and control.items >= _ENOUGH_AUDITED and control.headline.band == BANDS[-1]
        for control in scored
    )
