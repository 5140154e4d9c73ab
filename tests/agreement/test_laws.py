"""What every measure must do. A new measure gets one line in `MEASURES`."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agreement
from agreement import Answers, cohen_kappa, krippendorff_alpha, measures
from ls_bridge.errors import InputError


def of_two(table, **options):
    return cohen_kappa([row[0] for row in table], [row[1] for row in table], **options)


MEASURES = {
    "raw_agreement": agreement.raw_agreement,
    "cohen_kappa": of_two,
    "cohen_kappa linear": partial(of_two, weights="linear"),
    "cohen_kappa quadratic": partial(of_two, weights="quadratic"),
    "fleiss_kappa": agreement.fleiss_kappa,
    "gwet_ac1": agreement.gwet_ac1,
    "gwet_ac2": agreement.gwet_ac2,
    **{
        f"krippendorff_alpha {scale}": partial(krippendorff_alpha, scale=scale)
        for scale in ("nominal", "ordinal", "interval", "ratio", "masi", "jaccard", "tree", "edit")
    },
}
every_measure = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
TABLES = st.lists(st.lists(st.sampled_from([None, 1, 2, 3, 5]), min_size=3, max_size=3), min_size=1, max_size=20)


def same(one, other):
    figures = [(estimate.value, estimate.low, estimate.high, estimate.n) for estimate in (one, other)]
    return figures[0] == pytest.approx(figures[1], abs=1e-6) and one.reason == other.reason


def test_no_measure_is_left_out():
    public = {name for name, value in vars(measures).items() if getattr(value, "__module__", "") == measures.__name__}
    assert public == {name.split()[0] for name in MEASURES}


@every_measure
@given(table=TABLES, random=st.randoms())
def test_order_names_and_types_do_not_matter(measure, table, random):
    expected = measure(table)
    assert same(measure(random.sample(table, len(table))), expected)
    assert same(measure([[second, first, third] for first, second, third in table]), expected)
    assert same(measure([[label and str(label) for label in row] for row in table]), expected)
    assert same(measure([*table, [None, None, None]]), expected)


@every_measure
@given(table=TABLES)
def test_a_value_lies_in_its_interval_or_has_a_reason(measure, table):
    estimate = measure(table)
    if estimate.value is None:
        assert estimate.reason
    else:
        assert estimate.low - 1e-9 <= estimate.value <= estimate.high + 1e-9 <= 1 + 2e-9
        assert estimate.low < estimate.high


@every_measure
def test_full_agreement_is_one_and_more_of_it_is_surer(measure):
    few, many = measure([[1, 1], [2, 2], [5, 5]] * 3), measure([[1, 1], [2, 2], [5, 5]] * 30)
    assert few.value == many.value == few.high == 1
    assert few.low < many.low < 1


@every_measure
@pytest.mark.parametrize("table", [[[1, None], [2, None], [None, 1], [None, 2]], [[None, None]], []])
def test_no_shared_items_is_undefined(measure, table):
    estimate = measure(table)
    assert (estimate.value, estimate.n, estimate.reason) == (None, 0, "No task has been answered by two people.")


@pytest.mark.parametrize(
    "name", ["raw_agreement", "cohen_kappa", "fleiss_kappa", "gwet_ac1", "krippendorff_alpha nominal"]
)
@given(table=TABLES, names=st.permutations(["NA", "None", "0", "é"]))
def test_nominal_labels_may_be_renamed(name, table, names):
    renamed = dict(zip([1, 2, 3, 5], names, strict=True))
    assert same(MEASURES[name]([[renamed.get(label) for label in row] for row in table]), MEASURES[name](table))


WIDE = {"ana": [1, 1, 2, 2, 1], "ben": [1, 2, 2, 2, None]}
LONG = pd.DataFrame(WIDE).reset_index(names="Task ID").melt("Task ID", var_name="Rater", value_name="Answer")


@pytest.mark.parametrize(
    "data",
    [
        WIDE,
        pd.DataFrame(WIDE),
        pd.DataFrame(WIDE, dtype="Int64"),
        pd.DataFrame(WIDE, dtype="Int64").astype("string"),
        pd.DataFrame(WIDE).astype("category"),
        pd.DataFrame({"id": list("vwxyz"), "text": ["Hello"] * 5, **WIDE}),
        pd.DataFrame(WIDE).to_numpy(),
        np.ma.masked_invalid(pd.DataFrame(WIDE).to_numpy()),
        np.array([["1", "1"], ["1", "2"], ["2", "2"], ["2", "2"], ["1", ""]]),
        [[1, "1"], [1.0, "2"], [2, 2], [2, 2], [1]],
        [[-300, -300], [-300, 2**70], [2**70, 2**70], [2**70, 2**70]],
        LONG,
        pd.concat([LONG, LONG]),
        LONG.to_dict("records"),
        Answers.from_columns(LONG["Task ID"], LONG["Rater"], LONG["Answer"]),
    ],
)
def test_lists_arrays_and_frames_give_the_same(data):
    assert krippendorff_alpha(data).value == pytest.approx(8 / 15)


def test_a_rare_string_in_a_long_array_is_a_label_too():
    first = np.array(["a", "b"] * 10_000 + ["z"])
    first[1] = "rare"
    second = np.roll(first, 2)
    assert cohen_kappa(first, second) == cohen_kappa(first.tolist(), second.tolist())


def test_words_are_ordered_as_given():
    first, second = ["low", "mid", "top", "top"], ["mid", "low", "top", "mid"]
    found = cohen_kappa(first, second, weights="quadratic", order=["low", "mid", "high", "higher", "top"])
    assert found.value == pytest.approx(13 / 24)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cohen_kappa([1, 2], [1]), "2 labels and the other 1"),
        (lambda: cohen_kappa("ab", "ab"), "not one str"),
        (lambda: cohen_kappa(np.eye(2), np.eye(2)), "shape"),
        (lambda: cohen_kappa(["a"], ["b"], weights="linear"), "'a' is not a number"),
        (lambda: cohen_kappa([1], [2], weights="cubic"), "linear or quadratic"),
        (lambda: cohen_kappa(["a"], ["b"], order=["a"]), "'b' is not in the given order"),
        (lambda: krippendorff_alpha([[1, -1]], scale="ratio"), "negative"),
        (lambda: krippendorff_alpha([[1, 2]], scale="likert"), "no scale 'likert'"),
        (lambda: krippendorff_alpha(["a", "b"]), "A table is needed"),
        (lambda: krippendorff_alpha({"ana": [1, 2], "ben": [1]}), "differ in length"),
        (lambda: Answers.from_columns([1, None], ["ana", "ben"], ["a", "b"]), "Row 2 has a label but no item"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_library_loads_nothing_heavy():
    heavy = {"label_studio_sdk", "flask", "matplotlib", "onnxruntime", "scipy", "pandas", "sklearn", "jinja2"}
    code = f"import sys, agreement, agreement.report, agreement.files; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
