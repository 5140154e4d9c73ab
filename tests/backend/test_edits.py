import json

import msgspec
import pytest
from statsmodels.stats.proportion import proportion_confint

from agreement.edits import compare
from backend.editing.rates import advice, summarise
from backend.editing.shown import suggestion_shown
from ls_bridge.config import parse_config
from ls_bridge.records import Task
from ls_bridge.results import choice_item

CONFIG = parse_config(
    '<View><Text name="text" value="$text"/>'
    '<Choices name="label" toName="text"><Choice value="pos"/><Choice value="neg"/></Choices></View>'
)
[CONTROL] = CONFIG.controls
EARLY, LATE = "2027-01-01T10:00:00Z", "2027-01-01T11:00:00Z"


def result(label, key, **fields):
    return [choice_item(CONTROL, label, key) | fields]


def shown(rows, ledger=None, **annotation):
    """`rows` are the task's predictions, as results by id."""
    task = {
        "id": 1,
        "data": {},
        "created_at": EARLY,
        "predictions": [{"id": number, "result": items, "created_at": EARLY} for number, items in rows.items()],
        "annotations": [{"id": 1, "created_at": LATE, "updated_at": LATE, "updated_by": 2} | annotation],
    }
    task = msgspec.convert(task, Task)
    in_ledger = {items[0]["id"]: items for items in rows.values() if items}
    return suggestion_shown(task, task.annotations[0], in_ledger if ledger is None else ledger)


def outcome(rows, ledger=None, **annotation):
    edits = compare(shown(rows, ledger, **annotation)[1], annotation["result"], CONFIG)
    return edits and edits.edited


POS = {1: result("pos", "k1")}


def test_another_answer_is_an_edit_whatever_origin_says():
    assert outcome(POS, result=result("neg", "k1", origin="prediction"), parent_prediction=1) is True


def test_changed_and_changed_back_is_no_edit():
    assert outcome(POS, result=result("pos", "k1", origin="prediction-changed"), parent_prediction=1) is False


def test_a_resumed_draft_is_still_tied_to_its_suggestion():
    assert outcome(POS, result=result("neg", "k1", origin="prediction-changed"), parent_prediction=None) is True


def test_clearing_the_suggestion_is_an_edit():
    assert outcome(POS, result=[], parent_prediction=1) is True


def test_clearing_and_choosing_the_same_again_is_no_edit():
    assert outcome(POS, result=result("pos", "new", origin="manual"), parent_prediction=1) is False


@pytest.mark.parametrize("parent", [1, 2, None])
def test_an_answer_is_compared_with_what_was_on_screen_not_with_a_later_suggestion(parent):
    rows = POS | {2: result("neg", "k2")}
    assert outcome(rows, result=result("pos", "k1", origin="prediction"), parent_prediction=parent) is False


def test_the_ledger_outlives_a_deleted_or_altered_prediction():
    ledger = {"k1": POS[1]}
    assert outcome({}, ledger, result=result("neg", "k1")) is True
    assert outcome({1: result("neg", "k1")}, ledger, result=result("neg", "k1"), parent_prediction=1) is True


def test_imported_predictions_count_too():
    assert outcome(POS, {}, result=result("neg", "k1"), parent_prediction=1) is True


def test_only_our_own_suggestions_have_a_key():
    assert shown(POS, result=result("neg", "k1")) == ("k1", POS[1])
    assert shown(POS, result=[], parent_prediction=1) == ("k1", POS[1])
    assert shown(POS, {}, result=result("neg", "k1")) == (None, POS[1])


@pytest.mark.parametrize("link", [{"parent_prediction": 2}, {}])
def test_an_imported_prediction_needs_no_result_ids(link):
    rows = {1: result("neg", None), 2: result("pos", None)}
    assert shown(rows, {}, result=result("neg", "new", origin="prediction-changed"), **link) == (None, rows[2])


def test_a_skip_is_neither_an_answer_nor_an_acceptance():
    assert outcome(POS, result=POS[1], parent_prediction=1, was_cancelled=True) is None


def test_a_stored_suggestion_that_was_not_shown_does_not_count():
    assert outcome(POS, result=result("pos", "own", origin="manual")) is None


def test_a_withheld_suggestion_does_not_count():
    assert outcome({1: []}, {"k1": POS[1]}, result=result("pos", "own", origin="manual"), parent_prediction=1) is None


def test_annotations_made_from_predictions_in_bulk_are_no_acceptances():
    assert outcome(POS, result=POS[1], parent_prediction=1, updated_by=None) is None


@pytest.mark.parametrize(
    ("action", "edited"),
    [
        ("accept", False),
        ("change", True),
        ("change_and_back", False),
        ("change_with_draft", True),
        ("resumed_draft", True),
    ],
)
def test_annotations_captured_from_a_browser(shared, action, edited):
    captured = json.loads((shared / "label-studio" / "payloads" / f"annotation_choices_{action}.json").read_text())
    assert outcome({captured["parent_prediction"] or 1: result("pos", "c0")}, **captured) is edited


def test_rates_have_wilson_intervals_and_show_a_change_over_time():
    rate = summarise([(float(second), second < 50 and second % 5 < 2) for second in range(100)])
    assert (rate.suggestions, rate.edited, rate.edit_rate.value) == (100, 20, 0.2)
    assert (rate.edit_rate.low, rate.edit_rate.high) == pytest.approx(proportion_confint(20, 100, method="wilson"))
    assert [period.edit_rate.value for period in rate.over_time] == [0.4, 0.4, 0, 0]


def test_advice_follows_the_evidence():
    def said(edits):
        return advice(summarise([(float(second), edited) for second, edited in enumerate(edits)]))

    assert "Label All Tasks" in said([])
    assert "too few" in said([False] * 10)
    assert "without reading" in said([False] * 200)
    assert "without reading" not in said([False, True] * 100)
