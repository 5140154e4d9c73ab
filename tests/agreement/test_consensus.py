"""The consensus, on simulated teams and on crowds with known truth."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agreement import consensus
from agreement.inputs import as_answers
from agreement.voting import model
from agreement.voting.ballots import ballots_of
from ls_bridge.errors import InputError


def team(accuracies, items=1500, labels=3):
    random = np.random.default_rng(0)
    truth, shape = random.integers(labels, size=(items, 1)), (items, len(accuracies))
    return truth[:, 0], np.where(
        random.random(shape) < accuracies, truth, (truth + random.integers(1, labels, shape)) % labels
    )


def rows_of(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


def test_a_majority_has_its_share_and_a_tie_goes_to_the_commoner_label():
    found = consensus([["a", "b", "b"], ["a", "b", None], [None, None, None], ["b", "b", "b"]], method="majority")
    assert (found.items, found.labels) == ([0, 1, 3], ["b", "b", "b"])
    assert found.confidence.tolist() == pytest.approx([2 / 3, 1 / 2, 1])
    assert found.confusions[0] == {("b", "a"): 2, ("b", "b"): 1}


@pytest.mark.parametrize("labels", [3, 40])
def test_the_model_trusts_the_careful_over_the_many(labels):
    truth, table = team([0.95, 0.95, 0.4, 0.4, 0.4, 0.4], labels=labels)
    found, majority = consensus(table), consensus(table, method="majority")
    right = found.labels == truth
    assert right.mean() > max(0.94, np.mean(majority.labels == truth))
    assert found.confidence[right].mean() > found.confidence[~right].mean() + 0.1


def test_someone_who_swaps_two_labels_is_read_the_right_way_round():
    truth, table = team([0.7, 0.7, 0.7, 1.0])
    table[:, 3] = np.array([1, 0, 2])[table[:, 3]]
    found = consensus(table)
    assert np.mean(found.labels == truth) > 0.95
    assert found.confusions[3][0, 1] > 10 * found.confusions[3].get((0, 0), 0)


def test_the_order_of_rows_does_not_matter():
    long = pd.DataFrame(team([0.8, 0.7, 0.6], items=100)[1]).reset_index(names="item").melt("item", var_name="worker")
    one, other = consensus(long), consensus(long.sample(frac=1, random_state=0))
    assert (one.labels, one.confidence.tolist()) == (other.labels, other.confidence.tolist())


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ([["a", "a"], ["a", None]], ["a", "a"]),
        ([["a", None], [None, "b"]], ["a", "b"]),
        ([[label, None] for label in "abcdefghijklm"], list("abcdefghijklm")),
        ([["a", "a"]] * 200 + [["b", "b"]], ["a"] * 200 + ["b"]),
        ([["a"] * 500, ["b"] * 500], ["a", "b"]),
        ([[["a", "b"], ["b", "a"]], [[], []]], [{"a", "b"}, set()]),
    ],
)
def test_where_nobody_disagrees_the_answers_stand(table, expected):
    found = consensus(table)
    assert found.labels == expected
    assert ((found.confidence > 0) & (found.confidence <= 1)).all()


def test_a_good_model_breaks_ties_and_a_useless_one_does_no_harm():
    truth, table = team([0.75, 0.75])
    noise = np.random.default_rng(1).normal(size=(len(truth), 3))
    alone = np.mean(consensus(table).labels == truth)
    assert np.mean(consensus(table, probabilities=np.exp(noise + 2 * np.eye(3)[truth])).labels == truth) > alone + 0.1
    assert np.mean(consensus(table, probabilities=pd.DataFrame(np.exp(noise))).labels == truth) > alone - 0.03


def test_the_m_step_shrinks_counts_toward_the_annotators_accuracy():
    answers = as_answers([["a", "a"], ["a", "b"], ["b", "b"]])
    cells = model.cells_of(answers, ballots_of(answers))
    belief = np.array([[[1, 1, 0], [0, 0, 1]]], dtype=np.float32)
    chances, accuracy = model.confusions(answers, cells, belief, np.array([0.75]), shrinkage=2)
    # Three and two answers right of three, and four imagined ones at 3/4.
    assert accuracy.tolist() == [pytest.approx([6 / 7, 5 / 7])]
    assert chances[0, 4:6] == pytest.approx([(1 + 2 * 5 / 7) / 4, (1 + 2 * 2 / 7) / 4])


def test_the_e_step_multiplies_the_prior_and_each_answers_chance():
    answers = as_answers([["a", "b"]])
    ballots = ballots_of(answers)
    chances = np.array([[0.9, 0.2, 0.4, 0.7]])  # the first annotator's "a" if a, if b; the second's "b" if a, if b
    scores = model.evidence(ballots, model.cells_of(answers, ballots), chances, np.array([[0.25, 0.75]]))
    assert np.exp(scores).ravel() == pytest.approx([0.25 * 0.9 * 0.4, 0.75 * 0.2 * 0.7])


def test_twelve_crowds_beat_the_best_published_mean(labelproof, shared):
    accuracies, gaps = [], []
    for path in sorted((shared / "data/crowd").glob("*/label.csv.gz")):
        assert labelproof("consensus", path, "--out", "out.csv").status == 0
        both = pd.read_csv(path.with_name("truth.csv.gz")).merge(pd.read_csv("out.csv"), how="left")
        accuracies.append((both.label == both.truth).mean())
        gaps.append(both.confidence.mean() - accuracies[-1])
    assert len(accuracies) == 12
    assert np.mean(accuracies) >= 0.860
    assert abs(np.mean(gaps)) < 0.03


def test_the_command_writes_labels_matrices_and_takes_a_model(labelproof, saved):
    table = saved("labels.csv", "item,ana,ben\nx,=cat,=cat\ny,=cat,dog\nz,dog,dog\n")
    chances = saved("model.csv", "item;=cat;dog\nx;0,9;0,1\ny;0,2;0,8\nz;0,3;0,7\nunseen;1;0\n")
    ran = labelproof("consensus", table, "--out", "out.csv", "--confusions", "who.csv", "--probabilities", chances)
    assert "Wrote 3 labels" in ran.out
    assert [row[:2] for row in rows_of("out.csv")] == [["item", "label"], ["x", "'=cat"], ["y", "dog"], ["z", "dog"]]
    assert ["ana", "dog", "'=cat", "1"] in rows_of("who.csv")
    assert {row[0] for row in rows_of("who.csv")[1:]} == {"ana", "ben"}


def test_the_command_asks_which_of_two_controls(labelproof, saved):
    table = saved("labels.csv", "item,annotator,kind,size\n1,ana,cat,big\n1,ben,cat,big\n")
    assert "Choose one with --control" in labelproof("consensus", table, "--out", "out.csv").err
    labelproof("consensus", table, "--out", "out.csv", "--control", "size")
    assert rows_of("out.csv")[1][:2] == ["1", "big"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[None, None]], {}, "no answers"),
        ([["a", "b"]], {"method": "best"}, "no method"),
        ([["a", "b"]], {"probabilities": [[1, 0, 0]]}, "1 rows and 2 columns"),
        ([["a", "b"]], {"probabilities": [[np.nan, 1]]}, "none missing"),
        ([["a", "b"]], {"probabilities": {0: {"x": 1}}}, "None of the model's labels"),
        ([["a", "b"]], {"probabilities": {9: {"a": 1}}}, "None of the model's items"),
        (as_answers([[1.5, 1.7]], scale="interval"), {}, "measurements"),
    ],
)
def test_what_has_no_consensus_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        consensus(data, **options)
