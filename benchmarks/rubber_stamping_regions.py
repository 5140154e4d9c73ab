"""The flag and the pull on spans and boxes, with simulated annotators on a real store.

    python -m benchmarks.rubber_stamping_regions DATA_FOLDER [TEAMS]

Suggestions and their confidence come from the product's learners: the tagger on the OEI sentences, and the head for
boxes on a simulated detector. Each team has 600 tasks.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy import special

from active_learning.features import Features, pack, unpack
from active_learning.pool import Pool
from active_learning.text import NgramEncoder, describe
from active_learning.vision.findings import as_detail
from backend.kinds.base import Given, Lesson
from backend.learning.finding import find_question
from backend.oversight.review import review
from backend.store.projects import ReportState
from benchmarks.span_sets import load
from ls_bridge.results import result_item
from tests.backend.drawing import BOXES, MEANS, SPANS, Drawer, Scene, work_through
from tests.backend.stored import StoredProject

TASKS, LEARNT = 600, 600
PEOPLE = {
    "Overlook 5% when unaided": [Drawer()] * 3,
    "Overlook 15%": [Drawer(oversights=0.15)] * 3,
    "Let 40% of faults pass": [Drawer(sway=0.4)] * 3,
    "Two of three nudge a fifth of boxes": [Drawer(nudges=0.2)] * 2 + [Drawer()],
}


def scenes(config: str, items: list[bytes], truths: list[list[dict]]) -> list[Scene]:
    """The first items are learnt from. Of the others, those with nothing to suggest would be served blind."""
    [kind] = find_question(config, means=MEANS)[0].kinds
    names = Features.of_vectors(np.zeros((0, 0), dtype=np.float32))
    pool = Pool(names, uncertainty="margin", random_share=0, audit_share=0)
    pool.items.update(enumerate(items))
    truths = [[result_item(kind.control, value, "") for value in values] for values in truths]
    head = kind.learn(Lesson(pool, names, [Given(row, 0, kind.read(truths[row]), 1) for row in range(LEARNT)]))
    guesses = kind.suggest(head, unpack(items[LEARNT:]))
    found = zip(guesses, truths[LEARNT:], strict=True)
    return [Scene(guess.items, guess.chance, true) for guess, true in found if guess.items][:TASKS]


def sentences(data: Path) -> list[Scene]:
    chosen = load(data, "spans-oei-crowd")[: LEARNT + 2 * TASKS]
    texts = [one.text for one in chosen]
    truths = [
        [
            {"start": start, "end": end, "text": one.text[start:end], "labels": [label]}
            for start, end, label in one.spans
        ]
        for one in chosen
    ]
    return scenes(SPANS, describe(NgramEncoder(), texts, [text.encode() for text in texts]), truths)


def streets(most_cars: int, sharpness: float) -> list[Scene]:
    """Each street has eight places. The higher the `sharpness`, the better the detector tells a car from none."""
    rng, items, truths = np.random.default_rng(0), [], []
    lefts = np.arange(8) / 8
    corners = np.column_stack([lefts, np.full(8, 0.25), lefts + 0.0625, np.full(8, 0.5)])
    for _ in range(LEARNT + 2 * TASKS):
        is_car = rng.permutation(8) < rng.integers(1, most_cars + 1)
        scores = special.expit(np.where(is_car, sharpness, -sharpness) + rng.normal(size=8) + 2)
        items.append(pack(np.zeros(0), detail=as_detail(np.zeros(8, int), scores, corners, 0.9)))
        box = {"y": 25, "width": 6.25, "height": 25, "rotation": 0, "rectanglelabels": ["car"]}
        truths.append([box | {"x": 100 * left} for left in lefts[is_car].tolist()])
    return scenes(BOXES, items, truths)


def outcome(config: str, course: list[Scene], team: list[Drawer], seed: int):
    with tempfile.TemporaryDirectory() as folder:
        stored = StoredProject(Path(folder), config)
        work_through(stored, course, team, seed)
        return review(stored.engine, 1, ReportState())


def main(data: Path, teams: int = 2) -> None:
    courses = {
        "Spans": (SPANS, sentences(data)),
        "Up to 3 boxes": (BOXES, streets(3, 1.8)),
        "Up to 7 boxes, a better detector": (BOXES, streets(7, 2.4)),
    }
    print("| Tasks | Suggestions right | People | Edit rate | Careful ever flagged | Stampers | Alone | Pull |")
    for name, (config, course) in courses.items():
        right = fmean(len(one.suggested) == len(one.true) == sum(map(one.true.count, one.suggested)) for one in course)
        for kind, people in PEOPLE.items():
            found = [outcome(config, course, [Drawer(stamps=True), *people], seed) for seed in range(teams)]
            alone = [outcome(config, course, people[:1], seed) for seed in range(teams)]
            lone = outcome(config, course, [Drawer(oversights=people[0].oversights, stamps=True)], 0)
            careful = [one for team in found for one in team.annotators[1:]] + [one.annotators[0] for one in alone]
            pulls = [one.anchoring.pull.value for one in alone if one.anchoring.pull.value is not None]
            print(
                f"| {name} | {right:.0%} | {kind} | {fmean(one.edit_rate.value for one in careful):.0%} "
                f"| {sum(one.was_flagged for one in careful)} of {len(careful)} "
                f"| {sum(team.annotators[0].flagged for team in found)} of {teams} "
                f"| {'yes' if lone.annotators[0].flagged else 'no'} "
                f"| {f'{fmean(pulls):.2f}' if pulls else 'not given'} |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
