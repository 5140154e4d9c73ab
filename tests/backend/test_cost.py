import subprocess
import sys

import pytest
from msgspec import structs
from sqlalchemy import insert

from backend.store.calls import Reason, record_calls
from backend.store.schema import tasks
from backend.workflow.cost import Work, review, section
from ls_bridge.errors import InputError
from tests.backend.stored import REVIEWER, StoredProject


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path, hourly_rate="400")


def words(stored, *, private=True, **options):
    shown = section(review(stored.desk, **options), stored.desk, private=private)
    return " ".join([*shown.paragraphs, *(cell for row in shown.rows for cell in row)])


def test_thirty_seconds_at_400_an_hour_is_3_33_whatever_happens_over_lunch(stored):
    stored.put(*[stored.task([(1, "refunds")], seconds=seconds) for seconds in (20, 40, 30, 3600, None, 25, 35)])
    found = review(stored.desk)
    assert (found.per_label, found.spent) == pytest.approx((10 / 3, 7 * 10 / 3))
    assert (found.breaks, found.untimed) == (1, 1)
    assert "3.33 at 400 an hour" in words(stored)
    assert "Estimated at the usual pace" in words(stored)
    assert "3.33" not in words(stored, private=False)
    assert review(stored.desk, rate=0).spent is None
    assert "4 min" in words(stored, rate=0)


def test_slow_work_is_no_break(stored):
    stored.put(*[stored.task([(1, "refunds")], seconds=seconds) for seconds in (400, 600, 900, 1500, 2400)])
    assert review(stored.desk).hours_spent == pytest.approx(5800 / 3600)


def test_a_plan_for_20000_mails_with_a_tenth_labelled_twice(stored):
    row = stored.desk.mirror.rows.of_task(stored.task(), {}, {})
    with stored.engine.begin() as connection:
        connection.execute(
            insert(tasks), [row | {"id": n, "lane": "random" if n % 10 else "audit"} for n in range(20_000)]
        )
    assert "--seconds" in words(stored)
    assert review(stored.desk, seconds=30).to_finish == pytest.approx(22_000 * 10 / 3)
    assert review(stored.desk, seconds=30, goal=1000).to_finish == pytest.approx(1100 * 10 / 3)


def test_each_kind_of_work_is_counted_once(stored):
    split = [(1, "refunds"), (2, "delivery")]
    pilot = stored.task([(1, "refunds")], lane="pilot", score=0.0995, overlap=3, is_labeled=False)
    rechecked, doubted = stored.task([(1, "refunds"), (2, "refunds")]), stored.task([(1, "refunds")])
    imported = stored.task([(1, "refunds")], seconds=None)
    stored.put(
        pilot,
        rechecked,
        doubted,
        structs.replace(imported, annotations=(structs.replace(imported.annotations[0], updated_by=None),)),
        stored.task(split, lane="audit"),
        stored.task([*split, (REVIEWER, "delivery")], lane="audit"),
        stored.task([(1, "refunds")], lane="audit"),
        stored.task(lane="audit"),
        stored.task(lane="uncertain", suggested="refunds"),
    )
    record_calls(stored.engine, stored.project, Reason.PILOT, {pilot.id: 3}, pilot_round=1)
    record_calls(stored.engine, stored.project, Reason.SUSPECT, {rechecked.id: 2, doubted.id: 2})
    found = review(stored.desk)
    assert {line.work: (line.done, line.to_do) for line in found.lines} == {
        Work.FIRST: (5, 2),
        Work.SECOND: (2, 2),
        Work.PILOT: (1, 2),
        Work.RECHECK: (1, 1),
        Work.REVIEW: (1, pytest.approx(1 + 2 * 2 / 3)),  # one waits, and two of three shared tasks were disputed
    }
    assert (found.imported, found.hours_spent) == (1, pytest.approx(100 / 3600))


@pytest.mark.parametrize("options", [{"rate": -1}, {"rate": float("nan")}, {"seconds": 0}, {"seconds": float("inf")}])
def test_impossible_figures_are_refused(stored, options):
    with pytest.raises(InputError):
        review(stored.desk, **options)


def test_an_unclear_answer_needs_a_review_under_whatever_alias(tmp_path):
    choices = '<Choice value="Unclear" alias="0"/><Choice value="Refunds" alias="1"/>'
    config = f'<View><Text name="t" value="$text"/><Choices name="c" toName="t">{choices}</Choices></View>'
    stored = StoredProject(tmp_path, config)
    stored.put(stored.task([(1, "0")]), stored.task([(1, "1")]))
    assert [line.to_do for line in review(stored.desk).lines if line.work is Work.REVIEW] == [1]


def test_a_command_leaves_the_store_as_one_file_that_can_be_copied(stored, tmp_path):
    stored.engine.dispose()
    command = [sys.executable, "-m", "backend", "cost", "--project", "1", "--data-dir", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    assert [file.name for file in tmp_path.glob("labelproof.db*")] == ["labelproof.db"]
