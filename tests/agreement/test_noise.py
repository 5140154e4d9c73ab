"""Simulated annotators of boxes, and what the report finds in their work."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from agreement.files import read_files
from agreement.regions import Regions, kalos
from agreement.regions.noise import NoiseModel, fit_noise, simulate
from agreement.regions.noise.model import Spread
from agreement.report import build_report
from agreement.study import Drawing, Study

STILL = Spread(0, 0, 1)
FLAWLESS = NoiseModel(miss=(-50, 0), ghosts=0, split=0, merge=0, swap=0, shift=STILL, stretch=STILL)


def clean_rows(images=150):
    random = np.random.default_rng(0)
    return [
        (
            image,
            "truth",
            str(random.choice(["car", "van", "dog"])),
            (x, random.uniform(0, 0.8), *random.uniform(0.06, 0.2, 2)),
        )
        for image in range(images)
        for x in (0, 0.25, 0.5, 0.75)
    ]


CLEAN = Regions.from_rows(clean_rows())


def report_on(regions):
    return build_report(Study("", (), drawings=(Drawing("boxes", regions),))).controls[0]


def test_alpha_falls_steadily_from_one_to_below_zero():
    alphas = [kalos(simulate(CLEAN, strength=dial).regions, threshold=0.5).mean.value for dial in (0, 0.5, 1, 2, 4)]
    assert alphas == sorted(set(alphas), reverse=True)
    assert (alphas[0], alphas[-1] < 0) == (1, True)


def test_a_planted_bad_annotator_is_the_only_one_who_stands_out():
    control = report_on(simulate(CLEAN, {"a": 1, "b": 1, "bad": 4, "d": 1, "e": 1}).regions)
    assert [person.name for person in control.people if person.stands_out] == ["bad"]
    assert not control.camps


def test_two_planted_camps_are_found():
    drawn = simulate(CLEAN, 6).regions
    second_camp = drawn.annotator[drawn.sheet] > 2
    drawn.label[second_camp & (drawn.label == drawn.labels.index("van"))] = drawn.labels.index("car")
    camps = {camp.says: [name[-1] for name in camp.members] for camp in report_on(drawn).camps}
    assert camps == {"van": ["1", "2", "3"], "car": ["4", "5", "6"]}


def test_fitting_recovers_the_errors_that_were_simulated():
    shift = Spread(0.04, 0, 5)
    true = replace(FLAWLESS, miss=(-2.5, -1), ghosts=0.3, swap=0.1, swaps={"car": {"van": 1}}, shift=shift, split=0.03)
    fitted = fit_noise(simulate(CLEAN, 9, model=true).regions)
    assert (fitted.ghosts, fitted.swap, fitted.shift.scale) == pytest.approx((0.3, 0.1, 0.04), rel=0.3)
    assert fitted.split == pytest.approx(0.03, rel=0.5)
    assert fitted.miss == pytest.approx(true.miss, abs=0.5)
    assert fitted.swaps["car"]["van"] > 10 * fitted.swaps["car"].get("dog", 0)


def test_the_defaults_are_those_of_the_pedestrians(shared):
    fitted = fit_noise(read_files(shared / "data/boxes-pedestrians/crowd.coco.json.gz").drawings[0].regions)
    found, shipped = (
        np.hstack([msgspec.structs.astuple(part) if isinstance(part, Spread) else part for part in parts if part != {}])
        for parts in map(msgspec.structs.astuple, (fitted, NoiseModel()))
    )
    assert found == pytest.approx(shipped, rel=0.05)


def test_neighbours_merge_and_a_split_box_covers_the_whole():
    pair = Regions.from_rows([(1, "truth", "car", (x, 0.1, 0.2, 0.1)) for x in (0.1, 0.3)])
    merged, split = (simulate(pair, 1, model=replace(FLAWLESS, **{error: 1})) for error in ("merge", "split"))
    assert pytest.approx(np.array([[0.1, 0.1, 0.5, 0.2]])) == merged.regions.shapes.bounds.T
    assert (sorted(split.origin), split.regions.shapes.area.sum()) == ([0, 0, 1, 1], pytest.approx(0.04))


def test_ghosts_are_the_proposals_that_show_no_clean_box():
    true, stray = (0.1, 0.1, 0.2, 0.2), (0.6, 0.6, 0.1, 0.1)
    proposals = Regions.from_rows([(1, "detector", "car", box) for box in (true, stray)])
    drawn = simulate(
        Regions.from_rows([(1, "truth", "car", true)]), model=replace(FLAWLESS, ghosts=3), proposals=proposals
    )
    assert set(drawn.regions.shapes.bounds[0, drawn.origin < 0].round(9)) == {0.6}


def test_the_command_writes_what_agree_and_consensus_read(labelproof, agree, shared):
    expert = shared / "data/boxes-pedestrians/expert.coco.json.gz"
    assert labelproof("noise", expert, "--out", "noisy.json", "--annotators", 4, "--strength", 0).status == 0
    control = agree("noisy.json")["regions"]
    assert (control["items"], control["annotators"], control["regions"]) == (938, 4, 4 * 1218)
    assert control["placed"]["value"] == pytest.approx(1)
    assert labelproof("consensus", "noisy.json", "--out", "fused.json").status == 0
    assert len(json.loads(Path("fused.json").read_text())["annotations"]) == 1218
