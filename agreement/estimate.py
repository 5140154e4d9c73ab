"""A figure with its uncertainty, or the reason why there is none."""

import math
from statistics import NormalDist

from msgspec import Struct

from ls_bridge.errors import InputError

Z95 = NormalDist().inv_cdf(0.975)


class Estimate(Struct, frozen=True):
    """A value, its 95% interval and the number of items behind it. Where the value is None, `reason` says why."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None = None


def undefined(reason: str, n: int = 0) -> Estimate:
    return Estimate(None, None, None, n, reason)


def proportion(successes: int, n: int, *, empty_reason: str) -> Estimate:
    """A share with Wilson's (1927) interval. With no trials it is undefined, for `empty_reason`.

    >>> share = proportion(16, 80, empty_reason="No suggestions yet.")
    >>> share.value, round(share.low, 3), round(share.high, 3)
    (0.2, 0.127, 0.3)
    """
    if not 0 <= successes <= n:
        raise InputError(f"A share needs between 0 and {n} successes, not {successes}.")
    if n == 0:
        return undefined(empty_reason)
    share = float(successes / n)
    return Estimate(share, *wilson(share, n), int(n))


def wilson(share: float, trials: float, quantile: float = Z95) -> tuple[float, float]:
    """The score interval of a share. The number of trials need not be whole."""
    pull = quantile**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (0.0 if share == 0 else centre - half), (1.0 if share == 1 else centre + half)
