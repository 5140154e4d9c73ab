import numpy as np
import pytest

from active_learning.learning_curve import learning_curve, saving


def trial_with(accuracy, tests):
    """A model that gets right all that a worse one does."""
    return lambda rows: (np.arange(tests) < accuracy(rows) * tests).astype(float)


@pytest.mark.parametrize(
    ("gain", "tests", "classes", "outlook"),
    [
        (0, 400, 4, "flat"),
        (0, 110, 4, "unclear"),  # no change on so few tests leaves room for two points
        (0, 400, 77, "too early"),
        (0.1, 400, 4, "rising"),
        (0.01, 300, 4, "unclear"),
        (0.3, 20, 4, "too early"),
    ],
)
def test_the_outlook_says_no_more_than_the_tests_can_show(gain, tests, classes, outlook):
    trial = trial_with(lambda rows: 0.6 + gain * (len(rows) == 1000), tests)
    assert learning_curve(trial, 1000, classes).outlook == outlook


def test_gains_and_losses_that_cancel_are_no_proof_of_a_flat_curve():
    curve = learning_curve(lambda rows: np.roll(np.arange(400) < 300, 40 * (len(rows) == 1000)) * 1.0, 1000, 4)
    assert (curve.gain.value, curve.outlook) == (0, "unclear")


@pytest.mark.parametrize(("tests", "labels"), [(1000, 65), (40, None)])
def test_the_saving_is_the_one_that_the_tests_bear_out(tests, labels):
    trial = trial_with(lambda rows: 0.75 if rows[0] else 0.7 + len(rows) / 1000, tests)
    found = saving(trial, np.arange(100, 200))
    assert (found and found.labels) == labels
