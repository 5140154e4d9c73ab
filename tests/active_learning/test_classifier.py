import numpy as np
import pytest

from active_learning.classifier import Classifier, fit
from active_learning.encoders import NGRAMS, find_encoder
from backend.settings import Settings

NAMES = ["refund", "parcel delivery", "password"]


@pytest.fixture(scope="module")
def minilm():
    source = find_encoder(Settings().encoder)
    assert source.problem is None
    return source.load()


def trained(encoder, examples, names=NAMES):
    vectors = encoder.encode([text for text, _ in examples] or ["unused"])[: len(examples)]
    labels = np.array([label for _, label in examples], dtype=np.intp)
    return fit(encoder.encode(names), vectors, labels, np.ones(len(examples)))


def guesses(classifier, encoder, texts):
    return classifier.probabilities(encoder.encode(texts)).argmax(axis=1).tolist()


def test_label_names_give_a_model_before_any_answer(minilm):
    texts = ["I want my money back", "The courier never came", "I can't log in"]
    assert guesses(trained(minilm, []), minilm, texts) == [0, 1, 2]


def test_five_answers_of_one_class_shift_no_other(minilm):
    classifier = trained(minilm, [(f"Where is my package number {number}?", 1) for number in range(5)])
    assert guesses(classifier, minilm, ["Please refund me", "Where is my package?", "Reset my password"]) == [0, 1, 2]


@pytest.mark.parametrize("names", [["x", "y"], ["x", "y", "z"]])
@pytest.mark.parametrize("name", [NGRAMS, Settings().encoder])
def test_answers_teach_what_the_names_do_not_say(name, names):
    encoder = find_encoder(name).load()
    examples = [
        (f"{words} {number}", label) for number in range(5) for label, words in enumerate(["rainy day", "fast car"])
    ]
    classifier = Classifier.from_bytes(trained(encoder, examples, names).to_bytes())
    assert guesses(classifier, encoder, ["a fast car", "a rainy day"]) == [1, 0]
    assert classifier.probabilities(encoder.encode(["a car"])).sum() == pytest.approx(1)


def test_a_vector_does_not_depend_on_its_neighbours_or_the_threads(minilm):
    texts = ["short", "a much longer text " * 5000, "😀", "\u200b"]
    together = find_encoder(Settings().encoder).load(threads=2).encode(texts)
    assert np.array_equal(together, np.concatenate([minilm.encode([text]) for text in texts]))
    assert np.linalg.norm(together, axis=1) == pytest.approx(1)


def test_an_encoder_can_come_from_a_folder(minilm):
    source = find_encoder(find_encoder(Settings().encoder).folder)
    assert source.problem is None
    assert np.array_equal(source.load().encode(["hello"]), minilm.encode(["hello"]))
