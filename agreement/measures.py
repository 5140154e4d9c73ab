"""The measures of agreement, on lists, arrays and data frames. None, NaN and "" mean that no label was given."""

from collections.abc import Iterable
from typing import Any

from agreement import coefficients
from agreement.answers import Scale, common_labels
from agreement.coding import encode
from agreement.distances import Nominal, Weights, weighted
from agreement.estimate import Estimate
from agreement.inputs import Data, as_answers
from ls_bridge.errors import InputError


def raw_agreement(data: Data) -> Estimate:
    """The chance that two annotators of an item gave the same label, averaged over items. From 0 to 1.

    >>> raw_agreement([["a", "a"], ["a", "b"], ["b", None]]).value
    0.5
    """
    return coefficients.raw(as_answers(data))


def cohen_kappa(
    first: Iterable[Any], second: Iterable[Any], *, weights: Weights | None = None, order: Iterable[Any] | None = None
) -> Estimate:
    """Cohen's (1960) kappa: (observed − chance) ÷ (1 − chance), on the items that both labelled. From −1 to 1.

    With `weights` (Cohen 1968), numbers are as far apart as their values, and other labels as their places in `order`.

    >>> kappa = cohen_kappa(["a", "a", "b", "b", "a"], ["a", "b", "b", "b", None])
    >>> kappa.value, kappa.n
    (0.5, 4)
    """
    (one, other), labels = common_labels([encode(first), encode(second)], order)
    if len(one) != len(other):
        raise InputError(f"One annotator has {len(one)} labels and the other {len(other)}. Put None for a missing one.")
    return coefficients.cohen(one, other, weighted(weights, labels, declared=order is not None))


def fleiss_kappa(data: Data) -> Estimate:
    """Fleiss' (1971) kappa, with label shares averaged over items so that their numbers of answers may differ.

    >>> round(fleiss_kappa([list("AAA"), list("AB"), list("BBB"), list("AAB")]).value, 3)
    0.161
    """
    return coefficients.fleiss(as_answers(data))


def krippendorff_alpha(data: Data, *, scale: Scale | None = None, order: Iterable[Any] | None = None) -> Estimate:
    """Krippendorff's alpha: 1 − observed ÷ expected disagreement. 1 is full agreement and 0 is chance.

    The scale is nominal unless `data` has its own or its labels are lists of choices, which get MASI.

    >>> round(krippendorff_alpha([list("AAA"), list("AB"), list("BBB"), list("AAB")]).value, 3)
    0.333
    """
    return coefficients.alpha(as_answers(data, scale=scale, order=order))


def gwet_ac1(data: Data, *, order: Iterable[Any] | None = None) -> Estimate:
    """Gwet's (2008) AC1, which stays near raw agreement when one label dominates.

    It depends on the number of possible labels: list them in `order` if some were never used.

    >>> round(gwet_ac1([["a", "a"]] * 8 + [["a", "b"], ["b", "a"]]).value, 3)
    0.756
    """
    answers = as_answers(data, order=order)
    return coefficients.gwet(answers, Nominal(len(answers.labels)))


def gwet_ac2(data: Data, *, weights: Weights = "quadratic", order: Iterable[Any] | None = None) -> Estimate:
    """Gwet's AC2: AC1 with partial credit for near misses on an ordered scale.

    >>> round(gwet_ac2([[1, 1], [2, 3], [3, 3], [1, 2]]).value, 3)
    0.636
    """
    answers = as_answers(data, order=order)
    return coefficients.gwet(answers, weighted(weights, answers.labels, declared=answers.declared))
