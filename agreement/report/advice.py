"""From figures to words: how good the agreement is, how sure that is, and what to do next."""

import math

from agreement.estimate import Estimate
from agreement.report.records import Band, ControlReport, Headline
from agreement.study import Basis
from agreement.wording import MEASURES, counted, interval, listed, number

BANDS: tuple[Band, ...] = ("very low", "low", "workable", "very good")
EDGES = (0.4, 0.6, 0.8)
NOTHING_TO_SCORE = (
    "Nothing here can be scored: add a control that labels the whole task or marks regions in it, "
    "and have two people answer the same tasks."
)

_ADVICE: dict[Band, str] = {
    "very low": "stop and fix the guidelines, since more labels would mostly add noise",
    "low": "fix the guidelines or the label set before labelling more",
    "workable": "read the disagreements to find rules worth adding",
    "very good": "go on labelling, as the guidelines are clear enough",
}
_WHERE: dict[Basis | None, str] = {"blind": " with no suggestion", "assisted": " with a suggestion"}
_KINDS: dict[Basis | None, str] = {
    "audit": "audit ",
    "pilot": "pilot ",
    "earlier_pilot": "earlier pilot ",
    "recheck": "rechecked ",
}
_TOO_WIDE = 0.5
_NARROW = 0.1
_MOST_WORTH_ASKING = 2000
_FEWEST_USES = 10
_WORTH_A_RULE = 0.05


def band(value: float) -> Band:
    """The band of a value as it is printed, so that figure and word never disagree."""
    shown = round(value, 2)
    return BANDS[(shown >= EDGES[0]) + (shown >= EDGES[1]) + (shown > EDGES[2])]


def headline(measure: str, estimate: Estimate, basis: Basis | None) -> Headline:
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        if estimate.n:
            cause, advice = "only one label was used", "have two people answer tasks of the other labels too"
        else:
            cause, advice = "no task has been answered by two people", "have two people answer the same 50 tasks"
        summary = f"Agreement can't be measured yet because {cause}, so {advice}."
        return Headline(measure, None, "Not measured yet", sentence(f"{cause}, so {advice}"), None, summary)
    verdict: str = band(value)
    advice, hedge = _ADVICE[band(value)], None
    if band(low) != band(high):
        hedge = f"The true figure could be anywhere from {band(low)} to {band(high)}."
        if high - low > _TOO_WIDE and high >= EDGES[1] > low:
            more = _round_up(max(20, estimate.n * (((high - low) / _TOO_WIDE) ** 2 - 1), 50 - estimate.n))
            verdict, advice = "too early to tell", f"have two people answer about {more:,} more tasks"
            hedge = f"So far it looks {band(value)}. {hedge}"
        else:
            verdict, hedge = f"probably {verdict}", f"{hedge} {_what_would_settle(value, low, high, estimate.n)}"
    if basis == "assisted" and verdict.endswith(("workable", "very good")):
        advice = "check it on tasks with no suggestion, since people who see the same one agree more"
    tasks = tasks_of(estimate.n, basis)
    summary = (
        f"{MEASURES[measure]} is {number(value)} on {tasks} (95% interval {interval(estimate)}): "
        f"{verdict}, so {advice}."
    )
    return Headline(measure, band(value), verdict.capitalize(), sentence(advice), hedge, summary)


def tasks_of(count: int, basis: Basis | None) -> str:
    return counted(count, f"{_KINDS.get(basis, '')}task") + _WHERE.get(basis, "")


def explanation(control: ControlReport) -> str | None:
    """Why raw agreement is high while the headline is low, if it is."""
    raw, corrected = control.estimates["raw_agreement"].value, control.estimates[control.headline.measure].value
    if control.scale != "nominal" or raw is None or corrected is None or raw < 0.7 or band(corrected) in BANDS[2:]:
        return None
    chance = (raw - corrected) / (1 - corrected)
    if chance < 0.6:
        return None
    common, rare, *_ = sorted(control.labels, key=lambda label: -label.uses)
    return (
        f"Raw agreement is {number(raw, True)}, yet {MEASURES[control.headline.measure]} is only {number(corrected)}. "
        f"That is because {number(common.uses / control.answers, True)} of the answers are “{common.label}”, so people "
        f"who guessed would still agree {number(chance, True)} of the time. What counts is the rare labels: when one "
        f"annotator chose “{rare.label}”, another did too in {number(rare.matched, True)} of cases. "
        f"Add examples of “{rare.label}” to the guidelines."
    )


def ceiling(raw: float, labels: int) -> float:
    """The most that a model can score against single annotators who agree this often.

    If a share p of people give an item's commonest label, two of them agree at least p² + (1 − p)² ÷ (labels − 1)
    of the time. Solved for p this is concave, so it also bounds the mean over items.

    >>> round(ceiling(0.82, 2), 2)
    0.9
    """
    return (1 + math.sqrt(max(0, (labels - 1) * (labels * raw - 1)))) / labels


def team_step(control: ControlReport) -> list[str]:
    found = []
    if control.camps:
        camp = control.camps[-1]
        who = listed(camp.members) or counted(camp.size, "annotator")
        found.append(
            f"The team follows {len(control.camps)} sets of rules: {who} often choose “{camp.says}” where the others "
            f"choose “{camp.others_say}”. Decide which is right, and tell everyone."
        )
    elif outliers := [person.name for person in control.people if person.stands_out]:
        found.append(f"Go through the guidelines with {listed(outliers)}, whose answers differ most from the team's.")
    return found


def steps(control: ControlReport) -> tuple[str, ...]:
    """What to do, the most useful first."""
    found = team_step(control) + _label_step(control)
    if control.disputed_items:
        some = "some of " if control.disputed_items > 30 else ""
        found.append(
            f"Read {some}the {counted(control.disputed_items, 'disagreement')} with the annotators. "
            "For each pattern, add a rule with a real example; then measure again on new tasks."
        )
    return tuple(found)


def _label_step(control: ControlReport) -> list[str]:
    now = control.estimates["krippendorff_alpha"].value
    if now is None:
        return []
    top = control.confusions[0] if control.confusions and len(control.labels) > 2 else None
    if top and top.items >= 3 and top.share >= _WORTH_A_RULE:
        merged = top.alpha_if_merged.value
        step = (
            f"Write a rule that tells “{top.first}” from “{top.second}”: "
            f"they make up {number(top.share, True)} of the disagreement."
        )
        if merged is not None and merged - now >= 0.02:
            step += f" Or merge them, which would lift alpha from {number(now)} to {number(merged)}."
        return [step]
    # Among many labels, some fall a little short by chance alone.
    clearly_low = min(now - 0.05, EDGES[2])
    weak = [
        f"“{label.label}”"
        for label in control.labels
        if label.uses >= _FEWEST_USES and label.alpha.high is not None and label.alpha.high < clearly_low
    ]
    return [f"Define {listed(weak, 3)} more sharply: people agree least there."] if weak else []


def _what_would_settle(value: float, low: float, high: float, items: int) -> str:
    # An interval narrows with the root of the number of items.
    crossed = EDGES[BANDS.index(band(low)) : BANDS.index(band(high))]
    reaches = [(value - low if edge < value else high - value, edge) for edge in crossed]
    factor, edge = max(((reach / max(abs(value - edge), 1e-6)) ** 2, edge) for reach, edge in reaches)
    more = _round_up(items * (factor - 1))
    if more <= _MOST_WORTH_ASKING:
        return f"About {more:,} more tasks answered by two people should settle it."
    if high - low > _NARROW:
        return "More tasks answered by two people will narrow that."
    return f"It lies so near {edge} that more tasks would hardly settle it."


def _round_up(count: float) -> int:
    step = 10 if count < 200 else 50
    return max(1, math.ceil(count / step)) * step


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
