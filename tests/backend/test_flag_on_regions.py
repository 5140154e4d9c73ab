"""The flag, edit rates and the pull on spans and boxes, with simulated annotators on a real store."""

import random

import pytest

from backend.oversight.review import review
from backend.store.projects import ReportState
from ls_bridge.config import parse_config
from ls_bridge.results import result_item
from tests.backend.drawing import BOXES, SPANS, Drawer, Scene, work_through
from tests.backend.stored import StoredProject


def people(folder, config, team, *, wrong, tasks):
    """Each task has five regions, of which the model misses one in the share `wrong` of tasks."""
    rng, [control] = random.Random(0), parse_config(config).controls
    boxes = [{"x": 15 * at, "y": 20, "width": 10, "height": 20, "rectanglelabels": ["car"]} for at in range(5)]
    spans = [{"start": 5 * at, "end": 5 * at + 3, "labels": ["POS"]} for at in range(5)]
    true = [result_item(control, value, "") for value in (boxes if config is BOXES else spans)]
    stored = StoredProject(folder, config)
    work_through(stored, [Scene(true[rng.random() < wrong :], 1 - wrong, true) for _ in range(tasks)], team, seed=0)
    return review(stored.engine, 1, ReportState())


@pytest.mark.parametrize("config", [BOXES, SPANS], ids=["boxes", "spans"])
def test_only_the_stamper_is_flagged_and_nudges_are_not_taken_for_distrust(tmp_path, config):
    exact = Drawer(oversights=0, sway=0)
    found = people(tmp_path, config, [Drawer(stamps=True), exact, Drawer(nudges=0.3)], wrong=0.4, tasks=300)
    assert [one.was_flagged for one in found.annotators] == [True, False, False]
    assert [one.edit_rate.value for one in found.annotators[:2]] == [0, pytest.approx(0.4, abs=0.1)]
    assert ("not measured on drawn regions" in found.anchoring.sentence) == (config is BOXES)


@pytest.mark.parametrize("config", [BOXES, SPANS], ids=["boxes", "spans"])
def test_regions_that_someone_overlooks_when_unaided_foretell_no_edits(tmp_path, config):
    [alone] = people(tmp_path, config, [Drawer(oversights=0.2)], wrong=0.01, tasks=400).annotators
    assert not alone.was_flagged
