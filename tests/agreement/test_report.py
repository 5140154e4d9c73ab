"""What the report finds in simulated teams, and what it tells the lead."""

import csv
import re
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from agreement import Estimate, cohen_kappa, krippendorff_alpha
from agreement.answers import Scale
from agreement.diagnostics import pairs
from agreement.inputs import as_answers
from agreement.pseudonyms import pseudonyms
from agreement.report import advice, build_report, html
from agreement.study import Question, Study
from agreement.tasks import study_of_tasks
from ls_bridge.config import parse_config
from ls_bridge.records import Annotation, Prediction, Task
from ls_bridge.results import choice_item


def report_of(table, scale=None, **options):
    return build_report(Study("Simulated", (Question("label", as_answers(table, scale=scale)),)), **options)


def control_of(table, scale=None, **options):
    return report_of(table, scale, **options).controls[0]


def team(skills, items=200, labels=4, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    truth, shape = random.integers(labels, size=(items, 1)), (items, len(skills))
    table = np.where(random.random(shape) < skills, truth, random.integers(labels, size=shape))
    return np.where(random.random(shape) < missing, np.nan, table)


def test_pairs_are_scikit_learns_kappa_on_shared_items_lowest_first(monkeypatch):
    monkeypatch.setattr(pairs, "_CELLS_AT_ONCE", 20)
    table = team([0.9, 0.8, 0.4, 0.7], missing=0.3)
    expected = []
    for one, other in combinations(range(4), 2):
        both = table[~np.isnan(table[:, [one, other]]).any(axis=1)]
        expected.append((cohen_kappa_score(both[:, one], both[:, other]), str(one), str(other), len(both)))
    found = [
        (pytest.approx(pair.kappa.value), pair.first, pair.second, pair.kappa.n) for pair in control_of(table).pairs
    ]
    assert found == sorted(expected)


def test_pairs_on_an_interval_scale_have_quadratic_weights():
    table = team([0.9, 0.8, 0.4], missing=0.3)
    for pair in control_of(table, "interval").pairs:
        expected = cohen_kappa(table[:, int(pair.first)], table[:, int(pair.second)], weights="quadratic")
        assert (pair.kappa.value, pair.kappa.low) == pytest.approx((expected.value, expected.low))


def test_in_a_crowd_too_large_for_all_pairs_the_busiest_are_compared(monkeypatch):
    monkeypatch.setattr(pairs, "_MOST_COMPARISONS", 0)
    control = control_of(team([0.8] * 40))
    assert len(control.pairs) == 20 * 19 / 2
    assert len(control.people) == 40
    assert "among the 20 busiest" in control.notes[-1]


@pytest.mark.parametrize("scale", ["nominal", "interval", "ratio"])
def test_vitality_is_alpha_less_alpha_without_the_annotator(scale):
    table = team([0.9, 0.9, 0.2, 0.8, 0.9], missing=0.4)
    control = control_of(table, scale)
    for person in control.people:
        without = krippendorff_alpha(np.delete(table, int(person.name), axis=1), scale=scale).value
        assert person.vitality == pytest.approx(control.estimates["krippendorff_alpha"].value - without)
    assert [person.name for person in control.people if person.stands_out] == [control.people[0].name] == ["2"]


def test_always_giving_the_common_label_does_not_pass_for_agreement():
    table = np.minimum(team([0.9] * 4, items=500, labels=8), 1)
    table[:, 3] = 1
    (lazy,) = [person for person in control_of(table).people if person.stands_out]
    assert lazy.name == "3"
    assert lazy.agreement.value < 0


@pytest.mark.parametrize(("size", "missing", "camp"), [(6, 0, [1, 4]), (8, 0.5, [0, 2, 5, 7]), (60, 0.9, range(20))])
def test_planted_camps_are_found_with_the_rule_that_divides_them(size, missing, camp):
    table = team([0.9] * size, items=60 * size, missing=missing)
    table[:, camp] = np.where(table[:, camp] == 1, 2, table[:, camp])
    camps = control_of(table).camps
    assert len(camps) == 2
    planted = next(found for found in camps if found.says == "2")
    assert (set(planted.members), planted.others_say) == (set(map(str, camp)), "1")


@pytest.mark.parametrize("seed", range(10))
def test_careless_people_are_no_camp(seed):
    assert not control_of(team([0.95, 0.9, 0.9, 0.85, 0.5, 0.4, 0.3, 0.1], missing=0.3, seed=seed)).camps


def test_each_labels_alpha_is_alpha_on_that_label_or_not():
    table = team([0.9, 0.7, 0.5], missing=0.2)
    labels = control_of(table).labels
    assert [label.alpha.value for label in labels] == sorted(label.alpha.value for label in labels)
    assert len(labels) == 4
    for label in labels:
        expected = krippendorff_alpha(np.where(np.isnan(table), np.nan, table == int(label.label)))
        assert (label.alpha.value, label.alpha.low, label.alpha.high) == pytest.approx(
            (expected.value, expected.low, expected.high), abs=1e-4
        )


def test_with_several_choices_each_choice_is_a_label():
    labels = control_of([[["a", "b"], ["a"]], [["b"], ["b"]], [[], []], [["a"], ["a", "b"]]]).labels
    assert {label.label: (label.uses, label.matched) for label in labels} == {"a": (4, 1), "b": (4, 0.5)}


def test_the_most_confused_labels_come_with_examples_and_the_alpha_of_a_merge():
    table = [["a", "a"], ["b", "b"], ["c", "c"]] * 10 + [["a", "b"], ["b", "a"]] * 3 + [["a", "c"]] * 2
    control = control_of(table)
    top = control.confusions[0]
    merged = krippendorff_alpha([[label.replace("b", "a") for label in row] for row in table])
    assert (top.first, top.second, top.items, top.share) == ("a", "b", 6, 0.75)
    assert top.alpha_if_merged.value == pytest.approx(merged.value)
    assert [example.item for example in top.examples] == ["30", "31", "32"]
    assert "tells “a” from “b”" in control.steps[0]
    assert (control.disputed_items, len(control.disagreements)) == (8, 8)


def test_high_raw_agreement_with_low_kappa_is_explained_by_the_rare_label():
    control = control_of(list(zip("oooooooofo", "ooooooooof", strict=True)))
    assert "90% of the answers are “o”" in control.explanation
    assert "chose “f”, another did too in 0%" in control.explanation
    assert control_of(team([0.9, 0.9])).explanation is None


def test_the_ceiling_is_what_the_truth_scores_against_one_annotator():
    # Right with chance 0.8 + 0.2 ÷ 4.
    assert control_of(team([0.8] * 3, items=20_000)).ceiling == pytest.approx(0.85, abs=0.005)


@pytest.mark.parametrize(
    ("value", "low", "high", "verdict", "words"),
    [
        (0.9, 0.85, 0.95, "Very good", "go on labelling"),
        (0.804, 0.7, 0.803, "Workable", "read the disagreements"),
        (0.596, 0.596, 0.7, "Workable", "read the disagreements"),
        (0.5, 0.45, 0.55, "Low", "fix the guidelines"),
        (0.2, 0.1, 0.3, "Very low", "mostly add noise"),
        (0.7, 0.5, 0.79, "Probably workable", "read the disagreements"),
        (0.5, 0.41, 0.597, "Probably low", "fix the guidelines"),
        (0.7, 0.2, 0.95, "Too early to tell", "more tasks"),
    ],
)
def test_the_advice_follows_the_band_and_is_hedged_across_two(value, low, high, verdict, words):
    headline = advice.headline("cohen_kappa", Estimate(value, low, high, 100), None)
    assert headline.verdict == verdict
    assert words in headline.summary
    assert (headline.hedge is not None) == verdict.startswith(("Probably", "Too"))


def test_an_interval_twice_too_wide_needs_three_times_as_many_more_tasks():
    assert "About 300 more tasks" in advice.headline("cohen_kappa", Estimate(0.75, 0.451, 0.79, 100), None).hedge


def test_the_summary_names_the_lowest_control_and_passes_over_comments():
    questions = (
        Question("topic", as_answers(team([0.95, 0.95]))),
        Question("mood", as_answers(team([0.8, 0.8]))),
        Question("comment", as_answers([["Hard one", "Typo"], ["Typo", "Hard one"]], scale="edit")),
    )
    assert build_report(Study("Simulated", questions)).summary.startswith("On “mood”, the lowest: Cohen's kappa is")


def test_a_report_for_everyones_eyes_judges_nobody():
    table = dict(zip(["ana", "ben", "cy", "dee"], team([0.9, 0.9, 0.9, 0.1]).T, strict=True))
    assert "guidelines with dee" in control_of(table).steps[0]
    control = control_of(table, judge_people=False)
    assert not control.people
    assert "dee" not in str((control.steps, control.disagreements, control.confusions, control.camps))


@pytest.mark.parametrize("scale", get_args(Scale))
@given(st.lists(st.lists(st.sampled_from([None, 0, 1, 2]), min_size=4, max_size=4), max_size=12))
def test_any_small_table_has_a_report_with_no_nan(scale, table):
    report = report_of(table, scale)
    assert not re.search(r"\b(nan|inf)\b", repr(report) + html.panel(report))


def test_pseudonyms_are_unique_stay_put_and_differ_between_projects():
    names = pseudonyms("7.1700000000", range(1, 3000))
    assert len(set(names.values())) == len(names)
    assert pseudonyms("7.1700000000", [40]) == {40: names[40]}
    assert pseudonyms("8.1700000000", range(1, 9)) != {user: names[user] for user in range(1, 9)}


CONFIG = parse_config(
    '<View><Text name="t" value="$t"/><Choices name="c" toName="t"><Choice value="a"/></Choices></View>'
)
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def served(kinds, prelabelled=True):
    """The headline's basis and size, and the other groups', for tasks served in these ways."""
    suggestion = [choice_item(CONFIG.controls[0], "a", "suggested")]
    before, after = NOON - timedelta(hours=1), NOON + timedelta(hours=1)
    rows = {
        "audit": [Prediction(id=1, created_at=before, result=[], model_version="labelproof")],
        "blind": [],
        "predicted later": [Prediction(id=1, created_at=after, result=suggestion)],
        "predicted": [Prediction(id=1, created_at=before, result=suggestion)],
    }
    rows["accepted"] = rows["predicted"]
    tasks = []
    for number, kind in enumerate(kind for kind, count in kinds.items() for _ in range(count)):
        result = suggestion if kind == "accepted" else [choice_item(CONFIG.controls[0], "ab"[number % 2], "own")]
        votes = tuple(
            Annotation(id=user, created_at=NOON, updated_at=NOON, completed_by=user, result=result) for user in (1, 2)
        )
        tasks.append(
            Task(id=number, data={"t": number}, created_at=before, annotations=votes, predictions=tuple(rows[kind]))
        )
    control = build_report(study_of_tasks("", CONFIG, tasks, name_of=str, prelabelled=prelabelled)).controls[0]
    return [(control.basis, control.items), *((group.basis, group.estimate.n) for group in control.other_groups)]


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ({"audit": 20, "blind": 50, "accepted": 60}, [("audit", 20), ("blind", 50), ("assisted", 60)]),
        ({"audit": 19, "blind": 50, "accepted": 60}, [("blind", 50), ("audit", 19), ("assisted", 60)]),
        ({"blind": 1, "accepted": 60}, [("assisted", 60), ("blind", 1)]),
        ({"audit": 5, "blind": 4}, [("audit", 5), ("blind", 4)]),
        ({"audit": 2, "predicted": 9}, [("assisted", 9), ("audit", 2)]),
        ({"predicted later": 3, "predicted": 4}, [("blind", 3), ("assisted", 4)]),
    ],
)
def test_the_headline_rests_on_the_most_honest_tasks_and_the_rest_stand_apart(kinds, expected):
    assert served(kinds) == expected


@pytest.mark.parametrize(("low", "high", "said"), [(0.54, 0.92, "will narrow"), (0.78, 0.82, "hardly settle")])
def test_more_tasks_are_called_useless_only_once_the_interval_is_narrow(low, high, said):
    assert said in advice.headline("cohen_kappa", Estimate(0.799, low, high, 300), "audit").hedge


def test_with_prelabelling_off_answers_count_as_blind_unless_they_show_otherwise():
    assert served({"predicted": 4, "accepted": 2}, prelabelled=False) == [("blind", 4), ("assisted", 2)]


def test_users_text_stays_text_in_the_page_the_terminal_and_the_spreadsheet(labelproof, page):
    labels = ["<img src=x onerror=alert(1)>", "[bold]loud[/nothing]", "=1+1", "\x1b[2Jgone", "-1"]
    with Path("labels.csv").open("w", newline="") as file:
        rows = [[f"@{item}", label, labels[item % 5]] for item, label in enumerate(sorted(labels * 4))]
        csv.writer(file).writerows([["item", "<i>ana</i>", "+ben"], *rows])
    ran = labelproof("agree", "labels.csv", "--html", "report.html", "--csv", "report.csv")
    assert "[bold]loud[/nothing]" in ran.out
    assert "\x1b" not in ran.out
    page.set_content(Path("report.html").read_text())
    assert page.locator("img, i, script, link").count() == 0
    assert labels[0] in page.inner_text("body")
    with Path("report.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'+ben", "-1"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_a_crowd_with_many_labels_still_fits_a_few_screens(page):
    report = report_of(team([0.8] * 700, items=4000, labels=150, missing=0.97))
    assert len(report.controls[0].people) == 700
    page.set_content(html.page(report))
    assert page.evaluate("document.documentElement.scrollHeight") < 4500
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
