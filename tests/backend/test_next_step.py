"""The next step is always one that the team can take."""

import pytest
from msgspec import structs

from backend.reporting import prepare_page
from backend.store.calls import Reason, record_calls
from backend.store.guidelines import record_version
from backend.store.projects import load_project, save_state
from tests.backend.stored import StoredProject


@pytest.fixture
def stored(tmp_path):
    found = StoredProject(tmp_path)
    record_version(found.engine, structs.replace(found.project, expert_instruction="Tag each mail."), 0)
    return found


def action(stored):
    return prepare_page(stored.desk)[2].action


def test_the_panel_joins_tasks_that_were_imported_twice(tmp_path):
    stored = StoredProject(tmp_path)
    copies = [stored.task([(who, "Refunds")], text="Mail") for who in (1, 2)]
    alone = [stored.task([(1, "Refunds")], text=text) for text in ("Again", "Again", "Once")]
    stored.put(*copies, *alone, stored.task(text="Once"))
    assert prepare_page(stored.desk)[0] == copies


def test_a_lone_annotator_is_not_told_to_run_a_pilot(stored):
    edited = (stored.task([(1, "Account")], lane="uncertain", suggested="Refunds") for _ in range(50))
    stored.put(*edited, stored.task())
    assert action(stored) == "go on labelling"
    stored.put(stored.task([(2, "Account")]))
    assert action(stored) == "run a pilot"


def test_no_pilot_is_advised_where_it_would_be_refused(stored):
    stored.put(stored.task())
    assert action(stored) == "run a pilot"
    state = load_project(stored.engine, 1).state
    save_state(stored.engine, 1, structs.replace(state, standby="Other predictions pre-label the project."))
    assert action(stored) == "go on labelling"


def test_tasks_that_nobody_can_be_served_do_not_hold_up_the_export(stored):
    skipped = stored.task([(1, "Account")], overlap=2, is_labeled=False)
    skip = structs.replace(stored.answer(2, "Account"), was_cancelled=True, result=[])
    called = stored.task([(1, "Account"), (2, "Account")])
    stored.put(structs.replace(skipped, annotations=(*skipped.annotations, skip)), called)
    record_calls(stored.engine, stored.project, Reason.SUSPECT, {called.id: 3})
    assert action(stored) == "export the labels"
    stored.put(stored.task([(3, "Account")]))
    assert action(stored) == "run a pilot"
