import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from active_learning.lanes import Lane, content_of, lane_of
from active_learning.selection import cover, select
from active_learning.uncertainty import MEASURES, entropy, least_confidence, margin


def chosen(uncertainty, contents=None, random=None, *, size, known=(), share=0.1, seed=0):
    contents = range(len(uncertainty)) if contents is None else contents
    doubt = dict(zip(contents, uncertainty, strict=True))
    return select(
        lambda some, size: np.argsort([-doubt[content] for content in some], kind="stable")[:size],
        np.array(contents, dtype=np.int64),
        np.array([False] * len(uncertainty) if random is None else random, dtype=bool),
        size=size,
        random_share=share,
        known=np.array(known, dtype=np.int64),
        rng=np.random.default_rng(seed),
    ).tolist()


def test_margin_for_two_labels_is_one_less_twice_the_distance_from_a_half():
    p = np.array([0.03, 0.52, 0.96, 0.41, 0.02, 0.61])
    assert margin(np.column_stack([p, 1 - p])) == pytest.approx(1 - 2 * abs(p - 0.5))


def test_the_measures_differ_as_worked_by_hand():
    close_pair, wide_spread = [0.5, 0.5, 0, 0], [0.4, 0.2, 0.2, 0.2]
    both = np.array([close_pair, wide_spread])
    assert margin(both) == pytest.approx([1, 0.8])
    assert entropy(both) == pytest.approx([0.5, 0.960964])
    assert least_confidence(both) == pytest.approx([2 / 3, 0.8])


@pytest.mark.parametrize("measure", MEASURES.values())
def test_every_measure_runs_from_sure_to_guessing(measure):
    assert measure(np.array([[0, 1, 0], [1 / 3] * 3])) == pytest.approx([0, 1], abs=1e-6)


def covered(uncertainty, directions, known=()):
    axes = np.eye(6, dtype=np.float32)
    return cover(np.array(uncertainty, dtype=np.float32), axes[list(directions)], axes[list(known)], 3).tolist()


def test_among_unlike_tasks_the_least_sure_come_first():
    assert covered([0.06, 0.96, 0.08, 0.82, 0.04, 0.78], range(6)) == [1, 3, 5]


def test_one_task_stands_for_a_group_and_a_large_group_comes_before_a_loner():
    assert covered([0.9, 0.5, 0.5, 0.5, 0.2], [0, 1, 1, 1, 2]) == [1, 0, 4]


def test_a_task_like_a_labelled_one_waits():
    assert covered([0.9, 0.5, 0.2], range(3), known=[0]) == [1, 2, 0]


def test_a_batch_holds_one_copy_of_a_repeated_text():
    contents = [7] * 50 + list(range(100, 110))
    batch = chosen([1.0] * 50 + [0.1] * 10, contents, size=5)
    assert len(batch) == 5
    assert sum(contents[index] == 7 for index in batch) == 1


def test_a_copy_of_a_labelled_text_comes_last():
    assert chosen([0.9, 0.5, 0.1], size=3, known=[0]) == [1, 2, 0]


@pytest.mark.parametrize("size", [3, 10, 47])
def test_a_tenth_is_random_however_short_the_batch(size):
    random = np.arange(600) % 3 == 0
    batches = [chosen(np.where(random, 0, 1), random=random, size=size, seed=seed) for seed in range(600)]
    assert random[np.array(batches)].mean() == pytest.approx(0.1, abs=0.02)


def test_the_model_has_no_say_in_the_random_lane():
    random = [True] * 20
    assert chosen(np.arange(20), random=random, size=5) == chosen(-np.arange(20), random=random, size=5)


@given(
    st.lists(st.tuples(st.floats(0, 1, width=32), st.integers(0, 9), st.booleans()), min_size=1, max_size=40),
    st.sampled_from([0, 0.1, 0.8]),
)
def test_every_candidate_is_served_in_the_end_and_once(candidates, share):
    order = chosen(*zip(*candidates, strict=True), size=len(candidates), share=share, known=[3])
    assert sorted(order) == list(range(len(candidates)))


def test_the_hash_sets_a_tenth_aside_for_each_lane():
    lanes = [lane_of(content_of(f"mail {number}"), audit_share=0.1, random_share=0.1) for number in range(10_000)]
    assert lanes.count(Lane.AUDIT) == pytest.approx(1000, abs=100)
    assert lanes.count(Lane.RANDOM) == pytest.approx(1000, abs=100)
