"""A test for too few edits that stays valid however often it is read, and the test for recovery."""

from dataclasses import dataclass

import numpy as np

from backend.oversight.observations import Floats, Mask

# What a stamper might be: the share of a careful person's fewest edits that they still make, and its prior weight.
_SHARES = np.array([[0.01], [0.25], [0.55]])
_WEIGHTS = np.array([[0.75], [0.15], [0.1]])
_FROM_THE_START = 0.5  # the prior weight of stamping from the first suggestion; the rest is spread over later ones
_HALF_OF_THE_REST = 1000  # suggestions

_ODDS, _ODDS_IN_HASTE = 200, 100  # by Ville's inequality, a careful person ever reaches 100 with a chance of 1% at most
_RECOVERY_SHARE, _RECOVERY_ODDS = 0.4, 100


@dataclass(frozen=True, slots=True)
class Spell:
    """A run of stamping, as places among one person's suggestions."""

    start: int
    stop: int
    ongoing: bool


def spells(edited: Mask, least: Floats, hasty: Mask) -> list[Spell]:
    """`least` is the lowest chance of a careful edit. Where `hasty`, less evidence is asked for."""
    evidence = _log_ratios(edited, least, _SHARES)
    recovery = -_log_ratios(edited, least, np.array([[_RECOVERY_SHARE]]))[0]
    needed = np.log(np.where(hasty, _ODDS_IN_HASTE, _ODDS))
    place = np.arange(len(edited)) + _HALF_OF_THE_REST
    onset = (1 - _FROM_THE_START) * _HALF_OF_THE_REST / (place * (place + 1.0))
    onset[:1] += _FROM_THE_START
    prior = np.log(_WEIGHTS) + np.log(onset)

    found = []
    begin = 0
    while alarm := _alarm(evidence[:, begin:], prior[:, begin:], needed[begin:]):
        start, raised = begin + alarm[0], begin + alarm[1]
        gained = np.r_[0, np.cumsum(recovery[raised + 1 :])]
        cleared = np.flatnonzero(gained - np.minimum.accumulate(gained) >= np.log(_RECOVERY_ODDS))
        if not len(cleared):
            found.append(Spell(start, len(edited), ongoing=True))
            break
        found.append(Spell(start, raised + 1 + int(gained[: cleared[0]].argmin()), ongoing=False))
        begin = raised + 1 + int(cleared[0])
    return found


def could_tell(least: Floats) -> bool:
    """Whether someone who accepted every one of these suggestions would have been flagged."""
    evidence = _log_ratios(np.zeros(len(least), bool), least, _SHARES[:1]).sum()
    return bool(evidence >= np.log(_ODDS / _FROM_THE_START / _WEIGHTS[0, 0]))


def _log_ratios(edited: Mask, least: Floats, shares: Floats) -> Floats:
    """How much likelier each outcome is from each kind of stamper than from a careful person."""
    return np.where(edited & (least > 0), np.log(shares), np.log((1 - shares * least) / (1 - least)))


def _alarm(evidence: Floats, prior: Floats, needed: Floats) -> tuple[int, int] | None:
    """The likeliest onset and the place of the first alarm, by the likelihood ratio averaged over kinds and onsets."""
    total = np.cumsum(evidence, axis=1)
    by_onset = prior - (total - evidence)
    # No sum exceeds its largest term times their number, which spares most people the exact sum.
    if not len(needed) or (total + np.maximum.accumulate(by_onset, axis=1)).max() + np.log(total.size) < needed.min():
        return None
    odds = np.logaddexp.reduce(total + np.logaddexp.accumulate(by_onset, axis=1), axis=0)
    alarms = np.flatnonzero(odds >= needed)
    if not len(alarms):
        return None
    raised = int(alarms[0])
    return int((total[:, [raised]] + by_onset[:, : raised + 1]).max(axis=0).argmax()), raised
