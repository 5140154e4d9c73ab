"""From the model's confidence to the chance that a person disagrees, as learnt at each step of a project."""

import numpy as np

from backend.oversight.observations import Floats, Indices

_DOUBTS = np.arange(-7, 3.1, 0.5)
"""The log-odds of an error, by the model's own account, at the middle of each level."""
LEVELS = len(_DOUBTS) + 1
"""The last level is for suggestions without a confidence."""

# Until answers show otherwise, a model that is 70% sure is taken to be nearly always right: it may be too modest.
_PIVOT = -0.85
_INTERCEPT, _INTERCEPT_SPREAD = -2.5, 2.0
_SLOPE, _SLOPE_SPREAD = 0.7, 0.5
_NEWTON_STEPS = 10


def level_of(confidence: Floats) -> Indices:
    sure = np.clip(confidence, 1e-6, 1 - 1e-6)
    place = np.clip(np.rint((np.log((1 - sure) / sure) - _DOUBTS[0]) / (_DOUBTS[1] - _DOUBTS[0])), 0, LEVELS - 2)
    return np.where(np.isnan(place), LEVELS - 1, place).astype(np.intp)


def curves(differing: Floats, answers: Floats, *, caution: float) -> tuple[Floats, Floats]:
    """The likeliest chance, and one that is `caution` standard errors lower. All arrays are steps × levels."""
    known = _logistic_fit(differing[:, :-1], answers[:, :-1], _DOUBTS - _PIVOT)
    unknown = _logistic_fit(differing[:, -1:], answers[:, -1:], np.zeros(1))
    log_odds, error = (np.hstack(pair) for pair in zip(known, unknown, strict=True))
    return _chance(log_odds), _chance(log_odds - caution * error)


def _logistic_fit(differing: Floats, answers: Floats, doubt: Floats) -> tuple[Floats, Floats]:
    """One Bayesian regression for each row: the log-odds at the mode, and their standard error by Laplace's method."""
    intercept = np.full(len(answers), _INTERCEPT)
    slope = np.full(len(answers), _SLOPE)
    for _ in range(_NEWTON_STEPS):
        chance = _chance(intercept[:, None] + slope[:, None] * doubt)
        surplus, weight = differing - answers * chance, answers * chance * (1 - chance)
        lift = surplus.sum(axis=1) - (intercept - _INTERCEPT) / _INTERCEPT_SPREAD**2
        tilt = surplus @ doubt - (slope - _SLOPE) / _SLOPE_SPREAD**2
        a, b, c = weight.sum(axis=1) + _INTERCEPT_SPREAD**-2, weight @ doubt, weight @ doubt**2 + _SLOPE_SPREAD**-2
        determinant = a * c - b**2
        up, around = (c * lift - b * tilt) / determinant, (a * tilt - b * lift) / determinant
        # Newton's method overshoots where the curve is flat, so no step moves the answers' log-odds by much over 1.
        moved = np.sqrt(
            ((up[:, None] + around[:, None] * doubt) ** 2 * answers).sum(axis=1) / (answers.sum(axis=1) + 1)
        )
        intercept += up / np.maximum(1, moved)
        slope += around / np.maximum(1, moved)
    variance = (c[:, None] - 2 * b[:, None] * doubt + a[:, None] * doubt**2) / determinant[:, None]
    return intercept[:, None] + slope[:, None] * doubt, np.sqrt(variance)


def _chance(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))
