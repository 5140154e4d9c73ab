"""Six simulated annotators label BANKING77 through Label Studio's API, with the backend connected.

python -m benchmarks.banking_run DATA_FOLDER [ANSWERS] [SECONDS_ON_EACH_TASK]
"""

import random
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from active_learning.classifier import Examples, fit
from active_learning.encoders import find_encoder
from active_learning.features import unpack
from active_learning.pool import STRUCTURE_SAMPLE
from active_learning.text import describe
from backend.demo.annotators import careful, work_together
from backend.demo.mails import Example
from backend.demo.project import fill_project, simulated_team
from backend.learning.finding import find_question
from backend.queue import scores
from backend.settings import Settings
from backend.store.models import load_model
from benchmarks.backend_stage import Stage, banking77, staged
from ls_bridge.exposure import served_blind, suggestion_seen
from ls_bridge.records import Project
from ls_bridge.results import votes
from tests.backend.rig import add_in_settings, is_ranking, read_tasks

SLIP_RATE = 0.03


def compare_models(stage: Stage, project: Project, train: list[Example], test: list[Example], labelled: int) -> None:
    """The project's model, beside two that get as many labels, with as many slips, in random order."""
    question, _ = find_question(project.label_config or "")
    assert question is not None
    assert question.single is not None
    labels = question.single.labels
    source = find_encoder(Settings().encoder)
    encoder = source.load(threads=2)
    model = load_model(stage.backend.engine, project.id, question.basis(source.key))
    assert model is not None
    texts, truth = [example.text for example in test], [labels.index(example.labels[0]) for example in test]
    test_vectors, names, pool = (
        unpack(describe(encoder, some))
        for some in (texts, question.single.names, [example.text for example in train[:STRUCTURE_SAMPLE]])
    )
    print(f"Accuracy on the {len(test):,} test requests, from {labelled:,} labelled tasks")
    queue = np.mean(question.classifier(model.heads).probabilities(test_vectors).argmax(1) == truth)
    print(f"  labelproof's queue               {queue:.3f}")
    same_learner, stock = [], []
    for seed in range(3):
        sample = random.Random(seed).sample(train, labelled)
        judge = careful(lambda task: task["label"], labels, slip_rate=SLIP_RATE, seed=seed)
        given = np.array([labels.index(judge({"label": example.labels[0]}) or "") for example in sample])
        seen = [example.text for example in sample]
        ours = fit(names, Examples.of_labels(unpack(describe(encoder, seen)), given, len(labels)), pool=pool)
        same_learner.append(np.mean(ours.probabilities(test_vectors).argmax(1) == truth))
        recipe = make_pipeline(TfidfVectorizer(ngram_range=(1, 3)), LogisticRegression(C=10))
        stock.append(recipe.fit(seen, given).score(texts, truth))
    print(f"  the same learner, random order   {np.mean(same_learner):.3f}")
    print(f"  the stock recipe, random order   {np.mean(stock):.3f}")


def main(data: Path, answers: int = 1200, pause: float = 2) -> None:
    train, test, config = banking77(data)
    random.Random(0).shuffle(train)  # the file is sorted by label
    with staged() as stage:
        project = fill_project(stage.client, "BANKING77", config, train)
        add_in_settings(stage.client, project, stage.backend)
        stage.backend.wait_until(project, is_ranking)
        team = simulated_team(stage.sessions, project, train, slip_rate=SLIP_RATE, pause=pause)
        started = time.monotonic()
        work_together(team, answers)  # raises if a Submit fails
        turns = [turn for annotator in team for turn in annotator.turns]
        print(f"{len(turns):,} answers in {time.monotonic() - started:.0f} s; no Submit failed")
        print(f'Annotators told "no more tasks": {sum(annotator.ran_dry for annotator in team)}')
        for name, seconds in (
            ("Next task", [turn.seconds_to_load for turn in turns]),
            ("Submit", [turn.seconds_to_submit for turn in turns]),
        ):
            print(f"{name}: median {np.median(seconds):.2f} s, p95 {np.percentile(seconds, 95):.2f} s")

        time.sleep(10)
        status = stage.backend.wait_until(project, lambda status: status.panel_is_current)
        tasks = read_tasks(stage.client, project)
        answered = [task for task in tasks if task.annotations]
        audit = [task for task in answered if served_blind(task)]
        seen = [row for task in answered for vote in votes(task) if (row := suggestion_seen(task, vote))]
        from_head = sum((row.score or 0) < scores.HEAD for row in seen)
        print(f"Suggestions served from a ranked head: {from_head:,} of {len(seen):,}")
        complete = sum(len(votes(task)) > 1 for task in audit)
        print(f"Audit tasks: {len(audit)} of {len(answered):,}; with both answers: {complete}")
        print(f"Prediction rows: {sum(len(task.predictions) for task in tasks):,}")
        edits = [turn.suggested != turn.answered for turn in turns if turn.suggested]
        print(f"Edits made: {sum(edits)} of {len(edits):,}")
        print(f"Edits counted by status: {status.team.edited} of {status.team.suggestions:,}")
        print(status.agreement)
        assert status.model is not None
        compare_models(stage, project, train, test, status.model.labelled_tasks)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:3]), *map(float, sys.argv[3:4]))
