"""Simulated projects: a model, a queue with its lanes, and annotators who may stamp."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from backend.oversight.observations import Observation

_SPREAD = 1.5  # of the tasks' log-odds of a model error
_ANSWERS_FOR_A_MODEL = 10


@dataclass(frozen=True)
class Person:
    slips: float = 0.03
    """The share of answers that are a wrong label at random."""
    sway: float = 0.2
    """The share of their disagreements that they give up on seeing the suggestion."""
    stamps: float = 0
    """The share of suggestions accepted unread, from their suggestion `tires` until their suggestion `recovers`."""
    tires: int = 0
    recovers: float = np.inf
    guesses: float = 0
    """The share of blind tasks answered at random."""
    slips_when_shown: bool = True
    """False for someone whom a right suggestion saves from every slip."""
    joins: int = 0
    leaves: float = np.inf
    """Both in answers of the whole project."""
    seconds: float = 8
    time_saved: float = 0.3


@dataclass(frozen=True)
class Project:
    team: tuple[Person, ...]
    answers: int
    accuracy: float = 0.8
    first_accuracy: float | None = None
    """Where the model starts. Half of the gap to `accuracy` closes in every `learning` answers."""
    learning: float = 200
    leap: int | None = None
    """The answer at which the model goes from `first_accuracy` to `accuracy` at once."""
    confidence: str = "calibrated"
    uncertain: bool = False
    """Whether the queue serves the least sure of five tasks, or any task."""
    audit: float = 0.1
    canaries: float = 0
    classes: int = 4
    timed: bool = False


def simulate(project: Project, seed: int) -> list[Observation]:
    """An observation's time is its place in the project."""
    rng = np.random.default_rng(seed)
    size = project.answers
    places = np.arange(size)
    draw = rng.random(size)
    lanes = np.select(
        [draw < project.audit, draw < project.audit + 0.1, draw > 1 - project.canaries],
        ["audit", "random", "canary"],
        "uncertain",
    )
    hardness = rng.normal(size=size)
    if project.uncertain:
        hardness = np.where(lanes == "uncertain", rng.normal(size=(5, size)).max(axis=0), hardness)
    doubt = _centre(_accuracy(project, places)) + _SPREAD * hardness
    wrong = ((rng.random(size) < _chance(doubt)) | (lanes == "canary")).tolist()
    confidence = _confidence(project, doubt, rng)
    length = np.exp(0.2 * hardness + 0.4 * rng.normal(size=size)).tolist()
    # One task in fifty is left open over a break.
    delay = (np.exp(0.4 * rng.normal(size=size)) * np.where(rng.random(size) < 0.02, 60, 1)).tolist()

    observations = []
    suggestions: Counter[int] = Counter()
    half_answered: list[tuple[int, int]] = []
    changes = {0} | {person.joins for person in project.team} | {person.leaves for person in project.team}
    lane_of = lanes.tolist()
    for place, (turn, slip, other, sway, stamp) in enumerate(rng.random((size, 5)).tolist()):
        if place in changes:
            present = [who for who, person in enumerate(project.team) if person.joins <= place < person.leaves]
        who = present[int(turn * len(present))]
        person = project.team[who]
        task = place
        if waiting := next((pair for pair in half_answered if pair[1] != who), None):
            half_answered.remove(waiting)
            task = waiting[0]
        elif lane_of[place] == "audit" and len(half_answered) < 5:
            half_answered.append((place, who))
        shown = lane_of[task] != "audit"
        differs = wrong[task]
        seconds = person.seconds * length[task] * delay[place]
        if slip < person.slips and (person.slips_when_shown or not shown):
            differs = not wrong[task] or other > 1 / (project.classes - 1)
        if shown:
            differs = differs and sway >= person.sway
            seconds *= 1 - person.time_saved
            if stamp < person.stamps and person.tires <= suggestions[who] < person.recovers:
                differs, seconds = False, 1.2 * delay[place]
            suggestions[who] += 1
        elif stamp < person.guesses:
            differs = other > 1 / project.classes
        observations.append(
            Observation(
                annotator=who,
                task=task,
                time=place,
                differs=differs,
                shown=shown,
                lane=lane_of[task],
                confidence=confidence[task],
                model=task // _ANSWERS_FOR_A_MODEL,
                seconds=seconds if project.timed else None,
            )
        )
    return observations


def _accuracy(project: Project, places: np.ndarray) -> np.ndarray:
    first = project.first_accuracy or project.accuracy
    left = 0.5 ** (places / project.learning) if project.leap is None else places < project.leap
    return project.accuracy + (first - project.accuracy) * left


def _confidence(project: Project, doubt: np.ndarray, rng: np.random.Generator) -> list[float | None]:
    if project.confidence == "none":
        return [None] * len(doubt)
    claimed = {
        "calibrated": doubt,
        "too sure": 1.5 * doubt - 2,
        "too modest": 0.5 * doubt + 1.5,
        "meaningless": rng.normal(-1, 1.5, len(doubt)),
        # It ranks the tasks, but does not rise as the model gets better.
        "lagging": doubt - _centre(_accuracy(project, np.arange(len(doubt)))),
    }[project.confidence]
    return (1 - _chance(claimed)).tolist()


def _centre(accuracy: np.ndarray) -> np.ndarray:
    """The mean log-odds of an error that gives this accuracy."""
    return np.interp(1 - accuracy, *_errors_by_centre())


@cache
def _errors_by_centre() -> tuple[np.ndarray, np.ndarray]:
    centres = np.linspace(-10, 4, 281)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    return _chance(centres[:, None] + _SPREAD * nodes) @ weights / weights.sum(), centres


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))
