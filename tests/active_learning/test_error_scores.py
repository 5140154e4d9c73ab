import numpy as np
import pytest

from active_learning.examples import Examples
from active_learning.features import Features, unit_length
from active_learning.label_errors import WORTH_A_LOOK, doubt, opinions


def clusters(classes):
    rng = np.random.default_rng(0)
    middles, labels = rng.normal(size=(classes, 32)), np.arange(200) % classes
    vectors = middles, middles[labels] + 0.5 * rng.normal(size=(200, 32))
    return *(Features.of_vectors(unit_length(part.astype(np.float32))) for part in vectors), labels


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("errors", [0, 10])
def test_among_distinct_classes_just_the_wrong_labels_are_doubted(classes, errors):
    names, features, truth = clusters(classes)
    given = (truth + (np.arange(200) < errors)) % classes
    proposed, doubts = doubt(opinions(names, Examples.of_labels(features, given, classes)), given)
    assert np.flatnonzero(doubts >= WORTH_A_LOOK).tolist() == list(range(errors))
    assert proposed[:errors].tolist() == truth[:errors].tolist()


def test_an_example_s_likeness_owes_nothing_to_its_own_label():
    names, features, labels = clusters(10)
    right, wrong = (opinions(names, Examples.of_labels(features, [first, *labels[1:]], 10)) for first in (0, 7))
    assert wrong.likeness[0] == pytest.approx(right.likeness[0], abs=1e-5)
