"""The learners for images, on simulated vectors and a simulated detector."""

import numpy as np
import pytest
from scipy import special

from active_learning.classifier import View
from active_learning.features import Features, pack, unit_length, unpack
from active_learning.heads import Heads
from active_learning.pool import Pool
from active_learning.uncertainty import margin
from active_learning.vision.findings import as_detail
from agreement.edits import compare
from backend.kinds.base import Given, Lesson
from backend.learning.finding import find_question
from backend.learning.images import _inline
from backend.learning.question import Question
from backend.means import Means
from ls_bridge.config import LabellingConfig

MEANS = Means(image_encoder="eyes@1", detector="finder@1", detector_classes=("person", "car", "truck", "kite"))
PERSON, CAR, TRUCK, KITE = range(4)
LABELS = '<Label value="People"/><Label value="Vehicle" alias="v"/><Label value="Pothole"/>'
LEFT, RIGHT = (0.1, 0.2, 0.3, 0.6), (0.6, 0.2, 0.9, 0.6)


def found_for(control):
    return find_question(f'<View><Image name="i" value="$image"/>{control}</View>', means=MEANS)


def learnt(kind, items, answers):
    """As it comes back from the store. The first items have the answers."""
    names = Features.of_vectors(np.zeros((len(kind.names), 0), dtype=np.float32))
    pool = Pool(names, uncertainty="margin", random_share=0, audit_share=0)
    pool.items.update(enumerate(items))
    head = kind.learn(Lesson(pool, names, [Given(row, 0, answer, 1) for row, answer in enumerate(answers)]))
    return head and Heads.from_bytes(Heads({"c": head}).to_bytes()).of["c"]


OPTIONS = '<Choice value="a"/><Choice value="b"/><Choice value="c"/><Choice value="never"/>'
PICKING = {
    "single": (f'<Choices name="c" toName="i">{OPTIONS}</Choices>', [(0,), (1,), (2,)]),
    "multiple": (f'<Choices name="c" toName="i" choice="multiple">{OPTIONS}</Choices>', [(0, 1), (), (2,)]),
    "rating": ('<Rating name="c" toName="i"/>', [(0,), (2,), (4,)]),
}


@pytest.mark.parametrize(("control", "answers"), PICKING.values(), ids=PICKING)
def test_options_are_suggested_only_once_answers_teach_something(control, answers):
    [kind], rng = found_for(control)[0].kinds, np.random.default_rng(0)
    items = list(map(pack, unit_length(np.eye(3, 32)[np.arange(120) % 3] + rng.normal(0, 0.1, (120, 32)))))
    truth = answers * 40
    for too_little in ([], truth[:1], truth[:3], [truth[0]] * 60, [answers[at] for at in rng.integers(3, size=60)]):
        assert learnt(kind, items, too_little) is None
    guesses = kind.suggest(learnt(kind, items, truth[:30]), unpack(items[30:]))
    assert [kind.read(guess.items) for guess in guesses] == truth[30:]


def test_a_rare_label_is_learnt_though_always_guessing_the_other_is_nearly_as_accurate():
    [kind], is_rare = found_for(PICKING["single"][0])[0].kinds, np.arange(200) % 25 == 0
    items = list(
        map(pack, unit_length(np.eye(2, 32)[is_rare * 1] + np.random.default_rng(0).normal(0, 0.1, (200, 32))))
    )
    truth = [(int(flag),) for flag in is_rare]
    guesses = kind.suggest(learnt(kind, items, truth[:75]), unpack(items[75:]))
    assert [kind.read(guess.items) for guess in guesses] == truth[75:]


def test_an_image_is_drawn_towards_its_neighbour_but_not_towards_itself():
    around = np.array([[1, 0], [0.6, 0.8], *[[-1, 0]] * 198], dtype=np.float32)
    seen = View(np.zeros(2, dtype=np.float32), around).of(Features.of_vectors(around[:1]))
    assert seen.vectors[0] == pytest.approx(np.array([2, 1]) / 5**0.5)


@pytest.fixture
def boxing():
    return found_for(f'<RectangleLabels name="c" toName="i">{LABELS}</RectangleLabels>')[0].kinds[0]


def seen(*findings):
    """An item, from a class, a score and corners for each finding."""
    return pack(np.zeros(0), detail=as_detail(*(zip(*findings, strict=True) if findings else ([], [], [])), 0.85))


def drawn(label, corners, **more):
    left, top, right, bottom = (100 * side for side in corners)
    value = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rectanglelabels": [label]}
    return {"from_name": "c", "to_name": "i", "type": "rectanglelabels", "value": value | more}


def test_a_detector_that_knows_no_label_says_so():
    question, [note] = found_for('<RectangleLabels name="c" toName="i"><Label value="RBC"/></RectangleLabels>')
    assert question is None
    assert "finder knows none of its labels (RBC), only person, car, truck, kite. Set `detector`" in note


def test_before_any_answer_sure_boxes_of_known_classes_are_suggested_once(boxing):
    twin, beyond = (0.61, 0.2, 0.9, 0.6), (-0.1, 0.2, 0.3, 0.6)
    item = seen((TRUCK, 0.9, twin), (CAR, 0.99, RIGHT), (PERSON, 0.95, beyond), (KITE, 1, LEFT), (CAR, 0.5, LEFT))
    guess, empty = boxing.suggest(learnt(boxing, [item], []), unpack([item, seen()]))
    assert [one["value"] for one in guess.items] == [
        {"x": 60, "y": 20, "width": 30, "height": 40, "rotation": 0, "rectanglelabels": ["v"]},
        {"x": 0, "y": 20, "width": 30, "height": 40, "rotation": 0, "rectanglelabels": ["People"]},
    ]
    assert empty.items == []
    assert compare(Question((boxing,), ()).blank, [drawn("v", LEFT)], LabellingConfig((boxing.control,), ())) is None


def street(rng):
    """An item and its answer. People are real from a score of about 0.5, and vehicles from 0.98."""
    findings, answer = [], [drawn("Pothole", (0, 0.8, 0.2, 1))] * int(rng.random() < 0.2)
    for kind, label, corners, cut_off in ((PERSON, "People", LEFT, 0.5), (CAR, "v", RIGHT, 0.98)):
        odds = rng.uniform(-3, 7)
        findings.append((kind, special.expit(odds), corners))
        if odds + rng.logistic(0, 0.7) > special.logit(cut_off):
            answer.append(drawn(label, np.add(corners, rng.normal(0, 0.01, 4))))
    return seen(*findings), answer


def test_each_label_gets_its_own_cut_off_and_the_chance_is_calibrated(boxing):
    rng = np.random.default_rng(0)
    items, results = zip(*(street(rng) for _ in range(1000)), strict=True)
    answers = list(map(boxing.read, results))

    def outcome(head):
        guesses = boxing.suggest(head, unpack(items[200:]))
        labels = (
            [box.label for box in boxes] for boxes in (*(boxing.read(one.items) for one in guesses), *answers[200:])
        )
        shown, wanted = np.split(np.array(list(map(str, labels))), 2)
        return np.mean(shown == wanted), np.mean([guess.chance for guess in guesses])

    (untuned, first_chance), (tuned, chance) = (outcome(learnt(boxing, items, answers[:size])) for size in (0, 200))
    assert first_chance > untuned
    assert tuned > untuned + 0.1
    assert chance == pytest.approx(tuned, abs=0.06)
    probes = [seen((kind, score, LEFT)) for kind, score in ((PERSON, 0.3), (PERSON, 0.7), (CAR, 0.95), (CAR, 0.995))]
    assert [len(guess.items) for guess in boxing.suggest(learnt(boxing, items, answers[:200]), unpack(probes))] == [
        0,
        1,
        0,
        1,
    ]


def test_no_boxes_is_an_answer_that_raises_the_cut_off(boxing):
    items = [seen((PERSON, 0.95, LEFT))] * 5 + [seen()]
    assert boxing.read([]) == boxing.read([drawn("v", LEFT) | {"value": {}}]) == ()
    assert boxing.suggest(learnt(boxing, items, [()] * 6), unpack(items))[0].items == []
    assert boxing.suggest(learnt(boxing, [seen()], [()]), unpack(items))[0].items


def test_boxes_near_the_cut_off_rank_first(boxing):
    crowd = [(PERSON, 0.995, (step / 20, 0, (step + 1) / 20, 1)) for step in range(20)]
    items = [seen((CAR, 0.85, LEFT)), seen((CAR, 0.5, LEFT)), seen(*crowd), seen((KITE, 0.85, LEFT))]
    doubts = learnt(boxing, items, []).fitted.doubts(unpack(items), margin)
    assert doubts[0] > doubts[1] > doubts[2] > doubts[3] == 0


def test_a_turned_box_counts_as_the_upright_one_around_it(boxing):
    item = drawn("v", (0.5, 0.2, 0.7, 0.6), rotation=90) | {"original_width": 200, "original_height": 100}
    assert boxing.read([item])[0] == pytest.approx((1, 0.3, 0.2, 0.5, 0.6))


@pytest.mark.parametrize(
    "fault",
    [
        {"x": None},
        {"x": "left"},
        {"width": float("nan")},
        {"rotation": float("inf")},
        {"points": []},
        {"rectanglelabels": ["gone"]},
        {"rectanglelabels": [["v"]]},
        {"rectanglelabels": None},
    ],
    ids=str,
)
def test_a_box_that_cannot_be_read_is_left_out(boxing, fault):
    good, bad = drawn("v", RIGHT), drawn("v", LEFT, **fault)
    assert boxing.read([bad]) is None
    assert boxing.read([bad, good, good | {"value": "text"}, {"type": "relation"}]) == boxing.read([good])


def test_boxes_of_no_size_or_beyond_the_image_do_not_stop_learning(boxing):
    items = [seen((PERSON, 0.999, LEFT))] * 3
    answers = [
        boxing.read([drawn("People", corners)]) for corners in ((0, 0, 0, 0), (0.3, 0.6, 0.1, 0.2), (0, 0, 1e14, 1e14))
    ]
    assert boxing.suggest(learnt(boxing, items, answers), unpack(items))[0].items


def test_a_canary_is_planted_only_among_sure_boxes(boxing):
    items = [seen((PERSON, 0.999, LEFT), (CAR, score, RIGHT)) for score in (0.999, 0.9)]
    sure, unsure = boxing.suggest(learnt(boxing, items, []), unpack(items))
    assert boxing.read(sure.spoil().items) not in (None, boxing.read(sure.items))
    assert unsure.spoil() is None


@pytest.mark.parametrize(
    "address", ["data:image/png;base64,aGk=", "data:image/png;base64,aG\nk", "data:image/png,h%69"]
)
def test_a_data_address_is_read_as_a_browser_reads_it(address):
    assert _inline(address) == b"hi"
