"""The lead's steps on a project of images, with simulated vectors in a real store."""

import json
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from active_learning.features import pack, unit_length
from active_learning.text import NgramEncoder
from backend.learning.fields import Fetched
from backend.learning.learner import Learner
from backend.learning.suggest import still_learning
from backend.means import Means
from backend.reporting import prepare_page
from backend.store.linked_texts import save_texts
from backend.store.projects import save_state
from backend.workflow import gold, label_errors, learning_curve
from backend.workflow.refresh import refresh_now
from tests.backend.stored import StoredProject

LABELS = ("Cat", "Dog", "Bird")
CHOICES = "".join(f'<Choice value="{label}"/>' for label in LABELS)
CONFIG = f'<View><Image name="i" value="$text"/><Choices name="c" toName="i">{CHOICES}</Choices></View>'


@pytest.fixture
def stored(tmp_path):
    stored = StoredProject(tmp_path / "labelproof", CONFIG)
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, means=Means(image_encoder="eyes@1")))
    return stored


def look_at(stored, page, truths):
    """Store what the worker would after fetching these tasks' images, and give the model that follows."""
    desk, rng = stored.desk, np.random.default_rng(len(page))
    save_texts(stored.engine, 1, {key: Fetched(task.id, None) for task in page for key in desk.question.links(task)})
    stored.put(*page)
    learner = Learner(desk.mirror, desk.question, desk.settings, NgramEncoder(), "ngrams")
    vectors = unit_length(np.eye(3, 32)[truths] + rng.normal(0, 0.1, (len(page), 32)))
    learner.keep({one.content: pack(vector) for one, vector in zip(desk.mirror.read(page), vectors, strict=True)})
    model = learner.current_model()
    refresh_now(stored.desk, NgramEncoder(), "ngrams")
    return model


def test_before_the_model_is_of_use_that_is_said_and_the_page_is_made(stored):
    model = look_at(stored, [stored.task([(1, "Cat")]), stored.task()], [0, 1])
    assert 'No suggestions for "c" yet' in still_learning(stored.desk.question, model.heads)[0]
    assert prepare_page(stored.desk)[2].action == "write the guidelines"


def test_gold_errors_the_curve_and_model_labels_work_as_for_text(stored, labelproof):
    slip = stored.task([(1, "Bird")], lane="uncertain", suggested="Cat")
    taught = [stored.task([(1, LABELS[at % 3])], lane="uncertain", suggested="Cat") for at in range(90)]
    audit = [stored.task([(1, LABELS[at % 3]), (2, LABELS[at % 3])], lane="audit") for at in range(45)]
    fresh = [stored.task() for _ in range(6)]
    model = look_at(stored, [slip, *taught, *audit, *fresh], [0, *(at % 3 for at in range(141))])

    desk = stored.desk
    assert still_learning(desk.question, model.heads) == []
    assert gold.review(desk).accuracy.value == 1
    assert [one.task for one in label_errors.review(desk).suspects] == [slip.id]
    assert learning_curve.review(desk).curve.points[-1].accuracy.value == 1

    labelproof("export", "--project", 1, "--model-labels", "--out", "labels.jsonl")
    rows = map(json.loads, Path("labels.jsonl").read_text().splitlines())
    guessed = {row["task_id"]: row for row in rows if row["source"] == "model-labelled"}
    assert guessed
    assert all(
        guessed[task.id]["answers"]["c"] == LABELS[at % 3] for at, task in enumerate(fresh) if task.id in guessed
    )
    refused = labelproof("predict", "any.txt", "--project", 1)
    assert (refused.status, "export --model-labels" in refused.err) == (2, True)
