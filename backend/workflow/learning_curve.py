"""The live learning curve: whether more labels still help, and what the model's choice of tasks has saved."""

import numpy as np
from msgspec import Struct
from sqlalchemy import case, func, select

from active_learning.examples import Examples
from active_learning.lanes import Lane
from active_learning.learning_curve import Credits, Curve, Rows, Saving, learning_curve, saving
from agreement.estimate import Estimate
from agreement.report.records import Figure, Section
from agreement.wording import counted
from backend.desk import Desk
from backend.learning.learner import Learner
from backend.store.schema import answers, tasks
from backend.store.snapshots import load_snapshot
from backend.store.votes import OF_TASK, counts
from backend.workflow.audit import read_audit
from backend.workflow.gold import NO_MODEL

_TITLE = "Learning curve"
_MOST_TESTS = 5000


class LearningCurve(Struct, frozen=True):
    curve: Curve = Curve()
    saving: Saving | None = None
    """None unless the project's own data bears one out."""


def review(desk: Desk) -> LearningCurve:
    saved = load_snapshot(desk.engine, desk.project.id, LearningCurve)
    return saved.body if saved else LearningCurve()


def section(found: LearningCurve, desk: Desk, *, private: bool) -> Section:
    if desk.control is None:
        return Section(_TITLE, (f"{NO_MODEL}, so there is no curve.",))
    points, paragraphs = found.curve.points, []
    trend = tuple(Figure(counted(point.labels, "label"), point.accuracy, percent=True) for point in points)
    if len(trend) > 1:
        tests = counted(points[-1].accuracy.n, "audit task")
        paragraphs.append(f"Each point is the accuracy, on the same {tests}, of a model that had only so many labels.")
    if saved := found.saving:
        paragraphs.append(
            f"Letting the model choose saved labels: your first {saved.labels:,} taught it at least as much as "
            f"{saved.random_labels:,} drawn at random, which is {1 - saved.labels / saved.random_labels:.0%} fewer."
        )
    return Section(_TITLE, (*paragraphs, _outlook(found.curve)), trend=trend if len(trend) > 1 else ())


def measure(desk: Desk, learner: Learner) -> LearningCurve:
    """Train the project's learner anew on its first labels. It costs about three fits."""
    labels, pool = learner.labels, learner.pool
    # Rechecks mend only the misses of a late model, which would make any curve rise.
    audit = read_audit(desk).unprompted
    tests = sorted(pool.items.among(audit))[:_MOST_TESTS]
    contents, examples = learner.examples()
    if not (tests and contents):
        return LearningCurve()
    worth = np.array([[audit[content].credit(label) for label in labels] for content in tests])
    place = {content: row for row, content in enumerate(contents)}
    history = [row for row in _history(desk) if row[0] in place]
    order = np.array([place[content] for content, _, _ in history], dtype=np.intp)

    def trial(rows: Rows) -> Credits:
        some = order[rows]
        model = pool.train(Examples(examples.features[some], examples.targets[some], examples.weights[some]))
        credits: Credits = worth[np.arange(len(tests)), pool.probabilities(model, tests).argmax(axis=1)]
        return credits

    random_rows = np.flatnonzero([is_random for _, is_random, _ in history])
    # Labels from before we came, or from while another source ranked the tasks, say nothing of our order.
    first = history[: len(random_rows)]
    was_ours = 2 * sum(is_chosen for _, _, is_chosen in first) > len(first)
    return LearningCurve(
        learning_curve(trial, len(order), len(labels)), saving(trial, random_rows) if was_ours else None
    )


def _history(desk: Desk) -> list[tuple[int, bool, bool]]:
    """Each content in the order of labelling, whether it was drawn at random, and whether the model chose it."""
    is_random = (answers.c.lane == Lane.RANDOM) | tasks.c.pilot.is_not(None)
    flags = (func.max(case((condition, 1), else_=0)) for condition in (is_random, answers.c.lane == Lane.UNCERTAIN))
    # An imported file is often sorted by label, so labels that came in bulk are taken first and shuffled.
    began = func.min(case((answers.c.is_at_work, answers.c.time), else_=0))
    query = (
        select(tasks.c.content, *flags)
        .select_from(answers.join(tasks, OF_TASK))
        .where(counts(desk.project))
        .group_by(tasks.c.content)
        .order_by(began, tasks.c.content % 2**20)
    )
    with desk.engine.connect() as connection:
        return [(content, bool(drawn), bool(chosen)) for content, drawn, chosen in connection.execute(query)]


def _outlook(curve: Curve) -> str:
    if curve.outlook == "too early":
        return "It is too early to tell how much more labels will help. Go on labelling."
    half, whole = (point.labels for point in curve.points[-2:])
    change = f"going from {half:,} to {whole:,} labels changed the accuracy by {_in_points(curve.gain)}"
    if curve.outlook == "flat":
        return (
            f"More labels no longer help: {change}. You can stop labelling for the model's sake. "
            "To improve it further, recheck the likely errors and sharpen the guidelines."
        )
    if curve.outlook == "rising":
        return f"More labels were still helping: {change}. The next doubling will likely bring less. Go on labelling."
    return (
        f"It is too early to say that more labels no longer help: {change}. "
        "Go on labelling if a gain of that size is worth as many labels again."
    )


def _in_points(gain: Estimate) -> str:
    value, low, high = (f"{100 * (end or 0):+z.1f}" for end in (gain.value, gain.low, gain.high))
    return f"{value} points (95% interval {low} to {high})"
