"""Values from papers, peers and hand calculation."""

import json
from fractions import Fraction
from itertools import permutations

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater
from statsmodels.stats.proportion import proportion_confint

from agreement import cohen_kappa, fleiss_kappa, gwet_ac1, gwet_ac2, krippendorff_alpha, proportion, raw_agreement
from agreement.distances import Distance


def rows(*annotators):
    return [[None if label == "·" else label for label in item] for item in zip(*annotators, strict=True)]


def kappa(table, **options):
    return cohen_kappa(*zip(*table, strict=True), **options)


def alpha_by_definition(items, distance):
    items = [item for item in items if len(item) > 1]
    pooled = [label for item in items for label in item]
    observed = sum(distance(*pair) / (len(item) - 1) for item in items for pair in permutations(item, 2))
    return 1 - (len(pooled) - 1) * observed / sum(distance(*pair) for pair in permutations(pooled, 2))


REFUNDS = [["yes", "yes"]] * 40 + [["yes", "no"]] * 5 + [["no", "yes"]] * 10 + [["no", "no"]] * 45
RAGGED = [list("AAA"), list("AB"), list("BBB"), list("AAB")]


@pytest.mark.parametrize(
    ("measure", "table", "expected", "n"),
    [
        (raw_agreement, REFUNDS, 0.85, 100),
        (kappa, REFUNDS, 0.70, 100),
        (raw_agreement, rows("oooooooofo", "ooooooooof"), 0.8, 10),
        (kappa, rows("oooooooofo", "ooooooooof"), Fraction(-1, 9), 10),
        (raw_agreement, rows("AAAA", "AAAA"), 1, 4),
        (kappa, rows("AABBAAA", "ABBB···"), Fraction(1, 2), 4),
        (krippendorff_alpha, rows("AABB", "ABBB"), Fraction(8, 15), 4),
        (krippendorff_alpha, RAGGED, Fraction(1, 3), 4),
        (fleiss_kappa, RAGGED, Fraction(23, 143), 4),
        (lambda table: kappa(table, weights="quadratic"), rows("1255", "2152"), Fraction(13, 24), 4),
        (raw_agreement, [[["a", "b"], ["b", "a"]]], 1, 1),
        # Weights 1, 3/4, 0 sum to 6; observed 7/8; chance 6 ÷ (3 × 2) × 21/32.
        (gwet_ac2, [[1, 1], [2, 3], [3, 3], [1, 2]], Fraction(7, 11), 4),
    ],
)
def test_hand_calculations(measure, table, expected, n):
    estimate = measure(table)
    assert (estimate.value, estimate.n) == (pytest.approx(float(expected)), n)


@pytest.mark.parametrize("measure", [kappa, fleiss_kappa, krippendorff_alpha, gwet_ac1])
def test_one_label_leaves_a_coefficient_undefined(measure):
    estimate = measure(rows("AAAA", "AAAA"))
    assert (estimate.value, estimate.low, estimate.n) == (None, None, 4)
    assert "one label" in estimate.reason


WORKED = {
    "pa": raw_agreement,
    "cohen_kappa": kappa,
    "fleiss_kappa": fleiss_kappa,
    "scott_pi": fleiss_kappa,
    "gwet_ac1": gwet_ac1,
    **{
        f"alpha_{scale}": lambda table, scale=scale: krippendorff_alpha(table, scale=scale)
        for scale in ("nominal", "ordinal", "interval", "ratio")
    },
}


@pytest.mark.parametrize(
    "name",
    ["fleiss1971", "krippendorff2011", "hayes_krippendorff2007", "cohen1960", "gwet_abstractors", "gwet_6raters"],
)
def test_worked_examples_to_their_last_digit(shared, name):
    examples = json.loads((shared / "data/worked-examples/examples.json").read_text())
    example = next(example for example in examples if example["name"] == name)
    if "table" in example:
        table = [list(cell) for cell, count in np.ndenumerate(example["table"]) for _ in range(count)]
    elif "counts_by_category" in example:
        table = [np.repeat(range(len(counts)), counts).tolist() for counts in example["counts_by_category"]]
    else:
        table = example["units_by_rater"]
    expected = {key: value for key, value in example["expected"].items() if key in WORKED}
    assert expected
    for key, value in expected.items():
        assert round(WORKED[key](table).value, len(str(value).partition(".")[2])) == value, key


def tables(width, cell):
    return st.lists(st.lists(cell, min_size=width, max_size=width), min_size=2, max_size=30)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
@given(table=tables(2, st.integers(0, 5)))
def test_cohens_kappa_is_scikit_learns(weights, table):
    assume(len(np.unique(table)) > 1)
    expected = cohen_kappa_score(*np.transpose(table), weights=weights, labels=range(6))
    assert kappa(table, weights=weights).value == pytest.approx(expected)


@given(table=tables(4, st.integers(0, 3)))
def test_fleiss_kappa_is_statsmodels(table):
    assume(len(np.unique(table)) > 1)
    assert fleiss_kappa(table).value == pytest.approx(inter_rater.fleiss_kappa(inter_rater.aggregate_raters(table)[0]))


@pytest.mark.parametrize("scale", ["nominal", "ordinal", "interval", "ratio"])
@given(table=tables(4, st.sampled_from([None, 0, 1, 2.5, 7, 30])))
def test_alpha_is_the_krippendorff_packages(scale, table):
    answered = [[label for label in item if label is not None] for item in table]
    assume(len({label for item in answered if len(item) > 1 for label in item}) > 1)
    expected = krippendorff.alpha(np.array(table, dtype=float).T, level_of_measurement=scale)
    assert krippendorff_alpha(table, scale=scale).value == pytest.approx(expected, abs=1e-9)


def jaccard(one, other):
    return 0 if one == other else 1 - len(one & other) / len(one | other)


def masi(one, other):
    return 0 if one == other else 1 - (1 - jaccard(one, other)) * (2 / 3 if one < other or other < one else 1 / 3)


@pytest.mark.parametrize("distance", [jaccard, masi])
@given(table=tables(3, st.frozensets(st.sampled_from("abcd"))))
def test_alpha_on_several_choices_follows_its_definition(distance, table):
    assume(len({label for item in table for label in item}) > 1)
    found = krippendorff_alpha(table, scale=distance.__name__).value
    assert found == pytest.approx(alpha_by_definition(table, distance), abs=1e-9)


def test_choices_past_one_machine_word_are_told_apart():
    table = [
        [frozenset(range(start, start + 9)), frozenset(range(start + 3, start + 12))] for start in range(0, 200, 7)
    ]
    assert krippendorff_alpha(table, scale="jaccard").value == pytest.approx(alpha_by_definition(table, jaccard))


def test_siblings_in_a_taxonomy_are_nearer_than_strangers():
    cat, dog, oak = ("animal", "cat"), ("animal", "dog"), ("plant", "oak")
    table = [[cat, dog], [oak, oak], [cat, cat], [dog, oak]]
    expected = alpha_by_definition(table, lambda one, other: 0 if one == other else 2 / 3 if one[0] == other[0] else 1)
    assert krippendorff_alpha(table, scale="tree").value == pytest.approx(expected)


def test_texts_are_as_far_apart_as_their_share_of_edits():
    table = [["abcd", "abcx"], ["wxyz", "wxyz"]]
    expected = alpha_by_definition(table, lambda one, other: 0.25 if {one, other} == {"abcd", "abcx"} else one != other)
    assert krippendorff_alpha(table, scale="edit").value == pytest.approx(expected)


def test_sampled_chance_on_very_many_distinct_answers_is_close_to_exact(monkeypatch):
    random = np.random.default_rng(0)
    table = random.lognormal(size=(1000, 1)) * random.lognormal(sigma=0.5, size=(1000, 2))
    exact = krippendorff_alpha(table, scale="ratio").value
    monkeypatch.setattr(Distance, "exact_pairs", 100_000)
    sampled = krippendorff_alpha(table, scale="ratio").value
    assert 0 < abs(sampled - exact) < 0.001


@pytest.mark.parametrize("share", [0.45, 0.7])
def test_sampling_stays_close_where_one_answer_is_very_common(monkeypatch, share):
    random = np.random.default_rng(0)
    table = random.lognormal(size=(1500, 2)) * (random.random((1500, 2)) > share)
    exact = krippendorff_alpha(table, scale="ratio").value
    monkeypatch.setattr(Distance, "exact_pairs", 5000)
    assert krippendorff_alpha(table, scale="ratio").value == pytest.approx(exact, abs=0.003)


@given(st.integers(1, 200), st.data())
def test_shares_and_the_raw_agreement_of_two_have_wilsons_interval(n, data):
    agreed = data.draw(st.integers(0, n))
    expected = pytest.approx(proportion_confint(agreed, n, method="wilson"), abs=1e-6)
    for estimate in proportion(agreed, n, empty_reason=""), raw_agreement([[0, 0]] * agreed + [[0, 1]] * (n - agreed)):
        assert (estimate.low, estimate.high) == expected


def test_on_many_items_the_interval_has_the_width_of_statsmodels_standard_error():
    cells = np.array([[880, 140, 180], [100, 400, 100], [20, 60, 120]]) * 10
    estimate = kappa([cell for cell, count in np.ndenumerate(cells) for _ in range(count)])
    theirs = inter_rater.cohens_kappa(cells)
    assert (estimate.low, estimate.high) == pytest.approx((theirs.kappa_low, theirs.kappa_upp), abs=3e-4)


@pytest.mark.parametrize(("annotators", "truth"), [(2, 0.8), (4, 0.5)])
def test_intervals_on_fifty_items_cover_the_truth(annotators, truth):
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        knows = random.random((50, annotators)) < truth**0.5
        estimate = krippendorff_alpha(
            np.where(knows, random.integers(3, size=(50, 1)), random.integers(3, size=knows.shape))
        )
        covered += estimate.low <= truth <= estimate.high
    assert 930 <= covered <= 970
