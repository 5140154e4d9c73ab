"""What two stampers among six cost on BANKING77, and how much the flag's consequences win back.

The annotators are simulated. The store, learner, queue plan, flag and consequences are the product's, with no server.

python -m benchmarks.stamping_harm DATA_FOLDER [ANSWERS] [SEEDS]
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from msgspec import structs

from active_learning.encoders import find_encoder
from active_learning.features import Features, unpack
from active_learning.text import describe
from backend.learning.learner import Learner
from backend.learning.suggest import suggest
from backend.oversight import consequences
from backend.oversight.flag import judge
from backend.oversight.history import observations
from backend.queue.plan import Place, Planner
from backend.settings import Settings
from backend.store import ledger
from backend.store.calls import unmet_calls
from backend.store.models import Model
from backend.store.schema import tasks
from backend.workflow.final_labels import final_labels
from benchmarks.backend_stage import banking77
from ls_bridge.exposure import VERSION
from ls_bridge.records import Prediction, Task
from tests.backend.stored import StoredProject

TEAM = range(1, 7)
SLIP_RATE = 0.03
BATCH = 50
SOURCE = find_encoder(Settings().encoder)
ENCODER = SOURCE.load()
CASES = {
    "Nobody stamps": ((), False, False),
    "Two stamp, unnoticed": ((5, 6), False, False),
    "Two stamp, discounted": ((5, 6), True, False),
    "Two stamp, discounted and rechecked": ((5, 6), True, True),
}


class Run:
    def __init__(self, stored: StoredProject, truth: dict[str, str], stampers: tuple[int, ...], seed: int) -> None:
        self.stored, self.truth, self.stampers, self.rng = stored, truth, stampers, random.Random(seed)
        self.desk = stored.desk
        assert self.desk.question is not None
        self.learner = Learner(self.desk.mirror, self.desk.question, self.desk.settings, ENCODER, SOURCE.key)
        self.planner = Planner(self.desk.mirror, self.learner, self.desk.settings)
        self.answers = 0

    def work(self, budget: int, *, discounts: bool, rechecks: bool) -> Model:
        """Audit answers and rechecks count towards the budget."""
        mirror = self.desk.mirror
        while self.answers < budget:
            model, end = self.learner.current_model(retrain=True), min(budget, self.answers + BATCH)
            with mirror.engine.connect() as connection:
                called = [call.task for call in connection.execute(unmet_calls(mirror.project))]
            for task in mirror.find(tasks.c.id.in_(called), limit=BATCH // 2):
                mirror.put([self.answered(task)], None)
            for place in self.planner.ahead() + self.planner.head(model, BATCH, in_hand=0):
                if self.answers < end:
                    self.serve(place, model)
            if discounts:
                consequences.discount(mirror, judge(observations(mirror.engine, 1)))
            if rechecks:
                consequences.recheck_stamped(mirror)
        return self.learner.current_model(retrain=True)

    def wrong_labels(self) -> float:
        """The share of the exported labels that are wrong."""
        final = [label for label in final_labels(self.desk.mirror, "unclear", tasks.c.is_touched) if label.answers]
        name = self.stored.control.name
        return fmean(label.answers[name].value != self.truth[label.ballot.task.data["text"]] for label in final)

    def serve(self, place: Place, model: Model) -> None:
        [task] = self.desk.mirror.find(tasks.c.id == place.task)
        [reading] = self.learner.read([task])
        assert reading is not None
        vector, uid = self.learner.vector(reading.content), self.desk.project.uid
        made = suggest(self.learner.question, model, vector, reading, project_uid=uid, task=task.id, score=place.score)
        ledger.record(self.desk.engine, [made])
        row = Prediction(
            id=task.id, created_at=task.created_at, result=made.shown, model_version=VERSION, score=place.score
        )
        task = self.answered(structs.replace(task, predictions=(row,)), None if made.withheld else made)
        self.desk.mirror.put([self.answered(task) if made.withheld else task], None)

    def answered(self, task: Task, shown: ledger.Suggestion | None = None) -> Task:
        self.answers += 1
        who = self.rng.choice([one for one in TEAM if all(one != given.completed_by for given in task.annotations)])
        label = self.truth[task.data["text"]]
        if shown and who in self.stampers:
            label = shown.result[0]["value"]["choices"][0]
        elif self.rng.random() < SLIP_RATE:
            label = self.rng.choice(self.stored.control.labels)
        answer = self.stored.answer(who, label, shown.key if shown else None)
        return structs.replace(task, annotations=(*task.annotations, answer), is_labeled=True)


def accuracy(model: Model, test: Features, truth: list[int]) -> float:
    [head] = model.heads.of.values()
    return float(np.mean(head.fitted.probabilities(test).argmax(axis=1) == truth))


def main(data: Path, budget: int = 1000, seeds: int = 3) -> None:
    train, test, config = banking77(data)
    truth = {example.text: example.labels[0] for example in train}
    test_features = unpack(describe(ENCODER, [example.text for example in test]))
    with tempfile.TemporaryDirectory() as scratch:
        base = StoredProject(Path(scratch) / "base", config)
        for start in range(0, len(train), 500):
            base.put(*(base.task(text=example.text) for example in train[start : start + 500]))
        learner = Run(base, truth, (), 0).learner
        while learner.encode_some(60):
            pass
        base.engine.dispose()
        wanted = [base.control.labels.index(example.labels[0]) for example in test]
        print(f"Test accuracy after {budget:,} answers")
        for name, (stampers, discounts, rechecks) in CASES.items():
            scores, wrong = [], []
            for seed in range(seeds):
                folder = shutil.copytree(Path(scratch) / "base", Path(scratch) / f"{name} {seed}")
                run = Run(StoredProject(folder, config, first_id=len(train) + 1), truth, stampers, seed)
                scores.append(accuracy(run.work(budget, discounts=discounts, rechecks=rechecks), test_features, wanted))
                wrong.append(run.wrong_labels())
            each = " ".join(f"{score:.3f}" for score in scores)
            print(f"  {name:38}{fmean(scores):.3f} ({each})   wrong labels {fmean(wrong):.1%}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
