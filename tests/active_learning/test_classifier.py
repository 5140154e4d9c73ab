from dataclasses import replace

import numpy as np
import pytest

from active_learning import ridge
from active_learning.calibration import calibration_error
from active_learning.classifier import Examples, fit, held_out_probabilities
from active_learning.examples import settle
from active_learning.features import Features, unit_length, unpack
from active_learning.heads import Head, Heads
from active_learning.heads.one_of import OneOf
from active_learning.text import NgramEncoder, describe
from backend.learning.finding import find_question

NAMES = ["refund", "parcel delivery", "password"]


def trained(encoder, examples, names=NAMES):
    features = unpack(describe(encoder, [*names, *(text for text, _ in examples)]))
    labels = [label for _, label in examples]
    return fit(features[: len(names)], Examples.of_labels(features[len(names) :], labels, len(names)))


def guesses(classifier, encoder, texts):
    return classifier.probabilities(unpack(describe(encoder, texts))).argmax(axis=1).tolist()


class Clusters:
    """Vectors around one centre for each label, with names that are only roughly right."""

    def __init__(self, labels, spread):
        self.rng, self.labels, self.spread = np.random.default_rng(0), labels, spread
        self.centres = self.rng.normal(size=(labels, 24))
        self.names = self.near(np.arange(labels))

    def near(self, labels):
        vectors = self.centres[labels] + self.spread * self.rng.normal(size=(len(labels), 24))
        return Features.of_vectors(unit_length(vectors.astype(np.float32)))

    def draw(self, size):
        labels = self.rng.integers(self.labels, size=size)
        return Examples.of_labels(self.near(labels), labels, self.labels)

    def accuracy(self, classifier):
        test = self.draw(2000)
        return np.mean(classifier.probabilities(test.features).argmax(axis=1) == test.targets.argmax(axis=1))


def test_label_names_give_a_model_before_any_answer(minilm):
    texts = ["I want my money back", "The courier never came", "I can't log in"]
    assert guesses(trained(minilm, []), minilm, texts) == [0, 1, 2]


def test_hints_define_labels_whose_names_say_nothing(minilm):
    question, _ = find_question("""<View><Text name="t" value="$text"/><Choices name="c" toName="t">
        <Choice value="Q1" hint="Refunds of money"/><Choice value="Q2" hint="Passwords and login"/></Choices></View>""")
    assert guesses(trained(minilm, [], question.single.names), minilm, ["I can't sign in", "Pay me back"]) == [1, 0]


def test_five_answers_of_one_class_shift_no_other(minilm):
    classifier = trained(minilm, [(f"Where is my package number {number}?", 1) for number in range(5)])
    assert guesses(classifier, minilm, ["Please refund me", "Where is my package?", "Reset my password"]) == [0, 1, 2]


@pytest.mark.parametrize("names", [["x", "y"], ["x", "y", "z"]])
@pytest.mark.parametrize("has_model", [False, True])
def test_answers_teach_what_the_names_do_not_say(minilm, has_model, names):
    encoder = minilm if has_model else NgramEncoder()
    examples = [
        (f"{words} {number}", label) for number in range(5) for label, words in enumerate(["rainy day", "fast car"])
    ]
    stored = Heads({"topic": Head(OneOf(trained(encoder, examples, names)), [])}).to_bytes()
    classifier = Heads.from_bytes(stored).of["topic"].fitted.classifier
    assert guesses(classifier, encoder, ["a fast car", "a rainy day"]) == [1, 0]
    assert classifier.probabilities(unpack(describe(encoder, ["a car"]))).sum() == pytest.approx(1)


@pytest.mark.parametrize(("labels", "spread"), [(2, 3), (5, 2), (30, 1.3)])
def test_confidence_is_calibrated(labels, spread):
    world = Clusters(labels, spread)
    classifier, test = fit(world.names, world.draw(500), pool=world.draw(500).features), world.draw(3000)
    assert calibration_error(classifier.probabilities(test.features), test.targets.argmax(axis=1)) < 0.05


def test_unlabelled_items_improve_the_model():
    world = Clusters(20, 0.9)
    assert world.accuracy(fit(world.names, pool=world.draw(1000).features)) > world.accuracy(fit(world.names)) + 0.05


def test_leaving_out_in_closed_form_equals_fitting_again():
    features = unpack(describe(NgramEncoder(), [f"parcel {number} of {number % 3}" for number in range(12)]))
    targets = np.random.default_rng(0).normal(size=(12, 2)).astype(np.float32)
    noise = np.linspace(0.1, 1, 12, dtype=np.float32)
    _, unseen = ridge.solve(features, targets, noise, 0.4, leave_out=slice(None))
    for row in range(12):
        rest = np.arange(12) != row
        again, _ = ridge.solve(features[rest], targets[rest], noise[rest], 0.4)
        assert again.predict(features[~rest])[0] == pytest.approx(unseen[row], abs=2e-3)


@pytest.mark.parametrize("landmarks", [None, 100])
def test_held_out_probabilities_expose_wrong_labels(monkeypatch, landmarks):
    if landmarks:
        monkeypatch.setattr(ridge, "_MOST_EXACT", landmarks)
        monkeypatch.setattr(ridge, "_LANDMARKS", landmarks)
    world = Clusters(4, 0.6)
    examples = world.draw(300)
    examples.targets[:5] = np.roll(examples.targets[:5], 1, axis=1)
    belief = (held_out_probabilities(world.names, examples) * examples.targets).sum(axis=1)
    assert sorted(belief.argsort()[:5]) == [0, 1, 2, 3, 4]
    classifier = fit(world.names, examples)
    assert len(classifier.ridge.support) == (landmarks or 304)
    assert world.accuracy(classifier) > 0.97


def test_weak_labels_teach_and_give_way_to_people():
    world = Clusters(4, 1.5)
    weak = world.draw(400)
    assert world.accuracy(fit(world.names, weak=weak)) > world.accuracy(fit(world.names)) + 0.1
    wrong, people = replace(weak, targets=weak.targets[:, [1, 0, 2, 3]]), world.draw(60)
    assert world.accuracy(fit(world.names, people, weak=wrong)) > world.accuracy(fit(world.names, people)) - 0.05


def test_discounted_answers_yield_to_fewer_trusted_ones():
    world = Clusters(2, 0.3)
    examples = Examples.of_labels(world.near(np.zeros(12, dtype=int)), [0] * 3 + [1] * 9, 2)
    discounted = replace(examples, weights=np.array([1] * 3 + [0.2] * 9, dtype=np.float32))
    test = world.near(np.zeros(50, dtype=int))
    assert fit(world.names, examples).probabilities(test)[:, 0].mean() < 0.5
    assert fit(world.names, discounted).probabilities(test)[:, 0].mean() > 0.5


def test_a_dispute_goes_to_the_annotator_whom_others_bear_out():
    careless = np.random.default_rng(0).integers(3, size=60)
    rows = [(item, person, careless[item] if person == 2 else item % 3) for item in range(60) for person in range(3)]
    rows += [(99, 0, 1), (99, 2, 0)]
    items, targets, _ = settle(*zip(*rows, strict=True), [1] * len(rows), 3)
    assert items[-1] == 99
    assert 0.7 < targets[-1, 1] < 1
    assert targets[-1, 2] == 0
