"""A project of any size in a real store, with made-up vectors and simulated annotators, and its rounds' own steps."""

import math
from datetime import timedelta
from itertools import count

import numpy as np
from msgspec import structs

from active_learning.features import pack, unit_length
from active_learning.lanes import Lane, content_of, lane_of
from backend.aftercare import Aftercare
from backend.demo.project import labelling_config
from backend.desk import Desk
from backend.learning.learner import Learner
from backend.queue.feeder import Feeder
from backend.queue.overlap import Overlaps
from backend.queue.stock import take_stock
from backend.queue.team import observe_team
from backend.store import ledger, models
from backend.store.changes import Changes, Setting
from backend.store.projects import ProjectState, save_state
from backend.store.schema import tasks
from backend.store.votes import training_votes
from ls_bridge.exposure import VERSION
from ls_bridge.records import UNCERTAINTY_SAMPLING, Annotation, Prediction, Project, Task
from ls_bridge.results import choice_item
from ls_bridge.sync import Position
from ls_bridge.tabs import Tab
from tests.backend.stored import START

KEY = "made-up"
LABELS = [f"Topic {number}" for number in range(20)]
ANNOTATORS = 50
_PAGE = 2000
_MARKS = 120  # as a sentence has


class MadeUpEncoder:
    """A text's vector lies near that of its label."""

    def __init__(self, width=384):
        self._rng = np.random.default_rng(0)
        self._centres = self._rng.normal(size=(len(LABELS), width))

    def encode(self, texts):
        centres = self._centres[[content_of(text) % len(LABELS) for text in texts]]
        return unit_length((centres + 4 * self._rng.normal(size=centres.shape)).astype(np.float32))

    def items(self, texts):
        marks = (self._rng.random((len(texts), _MARKS)) ** 4 * 2**16).astype(int).tolist()  # a few are common
        rows = zip(texts, self.encode(texts), marks, strict=True)
        return {content_of(text): pack(vector, list(set(own))) for text, vector, own in rows}


def fill(engine, settings, encoder, size, answers, key=KEY):
    """Tasks are answered evenly throughout, one a second, audit tasks twice. A reserve is queued."""
    config = labelling_config(LABELS, "Which topic?")
    project = Project(id=1, created_at=START, title="Large", label_config=config, sampling=UNCERTAINTY_SAMPLING)
    save_state(engine, 1, ProjectState(project=project, connected=True, position=Position(START, ())))
    desk, changes = Desk.open(engine, settings, 1), Changes(engine, project.uid)
    rng, share, clock = np.random.default_rng(0), answers / 1.1 / size, count(1)
    for first in range(1, size + 1, _PAGE):
        page, suggestions = [], []
        for number in range(first, min(first + _PAGE, size + 1)):
            text = f"Request {number}: " + "a customer writes about one thing or another. " * 3
            task, draw = Task(id=number, data={"text": text}, created_at=START), rng.random()
            lane = lane_of(content_of(text), audit_share=0.1, random_share=0.1)
            if draw < share or (draw < 1.05 * share and lane is not Lane.AUDIT):
                suggestions.append(_suggestion(desk, task, lane, rng))
                task = _with_row(task, suggestions[-1].shown, suggestions[-1].score)
            if draw < share and lane is Lane.AUDIT:
                task = structs.replace(task, overlap=2)
                was = {"task_created": START.timestamp(), "maximum_annotations": 1, "overlap": 1, "raised_to": 2}
                changes.record(Setting.OVERLAP, was, number)
            for _ in range(task.overlap if draw < share else 0):
                task = answered(desk, task, next(clock), rng)
            page.append(task)
        ledger.record(engine, suggestions)
        desk.mirror.put(page, None)
        models.save_vectors(engine, 1, key, encoder.items([task.data["text"] for task in page]))


def answered(desk, task, second, rng):
    """The task with one more answer, which is right nine times in ten."""
    made, who = START + timedelta(seconds=second), second % ANNOTATORS + 1
    key = next((item["id"] for row in task.predictions[-1:] for item in row.items), f"own-{second}")
    answer = Annotation(
        id=second,
        created_at=made,
        updated_at=made,
        completed_by=who,
        updated_by=who,
        lead_time=float(rng.lognormal(2.3, 0.4)),
        result=[choice_item(desk.control, _label(task, 0.9, rng), key)],
    )
    given = (*task.annotations, answer)
    return structs.replace(task, annotations=given, total_annotations=len(given), is_labeled=len(given) >= task.overlap)


def _label(task, accuracy, rng):
    right = content_of(task.data["text"]) % len(LABELS)
    return LABELS[right if rng.random() < accuracy else rng.integers(len(LABELS))]


def _suggestion(desk, task, lane, rng):
    key, label = f"key-{task.id}", _label(task, 0.8, rng)
    return ledger.Suggestion(
        key=key,
        project_uid=desk.project.uid,
        task=task.id,
        content=content_of(task.data["text"]),
        lane=lane,
        withheld=lane is Lane.AUDIT,
        result=[choice_item(desk.control, label, key)],
        confidence=float(rng.uniform(0.6, 1)),
        probabilities={label: 0.8},
        model=1,
        score=0.1 if lane is Lane.AUDIT else 0.7 + task.id * 1e-9,
    )


def _with_row(task, result, score):
    row = Prediction(id=task.id, created_at=START, result=result, model_version=VERSION, score=score)
    return structs.replace(task, predictions=(row,), total_predictions=1)


class NoServer:
    """Takes a round's writes at no cost, so that only our own work is counted."""

    def __init__(self, mirror):
        self._mirror = mirror
        self._ids = count(10**9)

    def create_prediction(self, task_id, result, score, version):
        return Prediction(id=next(self._ids), created_at=START, result=result, model_version=version, score=score)

    def update_task(self, task_id, **fields):
        self._mirror.put([structs.replace(task, **fields) for task in self._mirror.find(tasks.c.id == task_id)], None)

    def create_tab(self, project_id, data):
        return Tab(id=next(self._ids), data=data)

    def tabs(self, project_id):
        return []

    def set_column(self, *_):
        pass

    order_tabs = delete_prediction = set_column


class Work:
    """What a worker keeps for the project."""

    def __init__(self, engine, settings, encoder):
        self.desk = desk = Desk.open(engine, settings, 1)
        self.learner = Learner(desk.mirror, desk.question, desk.settings, encoder, KEY)
        self._client = NoServer(desk.mirror)
        self._aftercare = Aftercare(self._client, desk.mirror)
        self._feeder = Feeder(self._client, desk.mirror, self.learner, desk.settings)
        self._rng = np.random.default_rng(0)
        self._second = desk.mirror.tally.answers
        self._kept = None

    def keep_model(self):
        """Serve a new model from now on, without the long fit. Learnt from 4,000 tasks, it is as large as any."""
        desk, learner = self.desk, self.learner
        if self._kept is None:
            votes = training_votes(desk.engine, 1)
            self._heads = learner._train(set(votes[-4000:]))
        self._kept = models.save_model(desk.engine, 1, desk.question.basis(KEY), self._heads, 4000)

    def answer(self):
        """Someone answers the first task of the queue."""
        mirror = self.desk.mirror
        first = tasks.select().with_only_columns(tasks.c.id).where(tasks.c.is_open, tasks.c.score > 0)
        [task] = mirror.find(tasks.c.id.in_(mirror.column(first.order_by(tasks.c.score).limit(1))))
        self._second += 1
        mirror.put([answered(self.desk, task, self._second, self._rng)], None)

    def round(self):
        """The steps of `Rounds`, less its requests to Label Studio. Tells whether work is left."""
        desk, learner = self.desk, self.learner
        desk.mirror.totals((0, None))
        desk.mirror.derive_outdated(math.inf)
        is_left = self._aftercare.run(desk.choices)
        team = observe_team(desk.engine, 1, now=START.timestamp() + self._second, active_seconds=1800)
        take_stock(desk.mirror)
        is_left |= learner.encode_some(0)
        overlaps = Overlaps(self._client, desk.mirror, Changes(desk.engine, desk.project.uid))
        model = self._kept or learner.current_model()
        return self._feeder.feed(model, team, overlaps, canary_rate=0.02, is_complete=True) or is_left
