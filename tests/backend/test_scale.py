"""Work follows what changed, and counts, items and long work stay right on both databases."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from msgspec import structs
from sqlalchemy import event

from active_learning.features import pack
from active_learning.lanes import content_of
from backend.data_folder import DataFolder
from backend.learning import learner as learning
from backend.learning.learner import Learner
from backend.queue import plan
from backend.queue.pruning import Pruner, spare_rows
from backend.reporting import prepare_page
from backend.settings import Settings
from backend.status import read_status
from backend.store import mirror as mirroring
from backend.store import models
from backend.store.database import open_store
from backend.store.guidelines import load_versions, record_version
from backend.store.items import StoredItems
from backend.store.mirror import Mirror
from backend.store.schema import tasks
from backend.weak.tutors import Tutors
from backend.workflow.disputes import Docket
from backend.workflow.refresh import refresh
from ls_bridge.config import parse_config
from ls_bridge.exposure import VERSION
from ls_bridge.records import Prediction
from ls_bridge.results import choice_item
from tests.backend.large import KEY, MadeUpEncoder, Work, fill
from tests.backend.rig import mail_project, read_tasks, wait_for
from tests.backend.servers import Postgres
from tests.backend.stored import START, StoredProject

DAY = 24 * 3600


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path)


def learner_of(stored, key=KEY):
    desk = stored.desk
    return Learner(desk.mirror, desk.question, desk.settings, MadeUpEncoder(8), key)


def large_project(folder, size, answers, database_url=""):
    settings, encoder = Settings(data_dir=str(folder)), MadeUpEncoder(8)
    engine = open_store(DataFolder(folder, database_url).create())
    fill(engine, settings, encoder, size, answers)
    return Work(engine, settings, encoder)


def progress(stored):
    return read_status(stored.engine, 1, stored.desk.settings, time.time()).progress


def test_no_query_of_a_round_walks_through_the_project(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_SAMPLE", 50)
    size, steps = 4000, []
    work = large_project(tmp_path, size, 30)
    work.learner.current_model()

    def step():
        steps[-1] += 100

    @event.listens_for(work.desk.engine, "before_cursor_execute")
    def count_steps(connection, cursor, statement, *_):
        steps.append(0)
        cursor.connection.set_progress_handler(step if not statement.startswith("INSERT") else None, 100)

    for _ in range(2):
        work.answer()
        work.round()
    of_rounds = max(steps)
    work.desk.mirror.count()
    assert of_rounds < 2 * size < steps[-1]


def test_every_job_runs_on_postgresql(tmp_path, postgres):
    work = large_project(tmp_path, 200, 90, postgres.new_database())
    desk = work.desk
    work.answer()
    work.round()
    assert refresh(desk, MadeUpEncoder(8), KEY)
    shared, *_ = prepare_page(desk)
    assert len(shared) == desk.mirror.count(tasks.c.answered_by == 2) > 0
    assert len(Tutors(desk.mirror, desk.question, desk.service, desk.settings)._texts()) == 200


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_counts_stay_right_under_writers_of_the_same_rows(tmp_path, request, database):
    address = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    stored = StoredProject(tmp_path, database_url=address)
    mirror = stored.desk.mirror
    fresh = [stored.task(text=f"Mail\0{number % 9}") for number in range(12)]

    def write(seed):
        rng = np.random.default_rng(seed)
        for _ in range(3):
            answers = (stored.answer(1, "No\0label"), stored.answer(2, "Refunds"))
            page = [structs.replace(task, annotations=answers[: rng.integers(3)]) for task in fresh[rng.integers(4) :]]
            mirror.put(page, (0, None))
            items = {content_of(f"Mail\0{rng.integers(9)}"): pack(rng.random(2))}
            models.save_vectors(stored.engine, 1, str(rng.choice([KEY, "other"])), items)

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, range(3)))
    tally, left, learner = mirror.tally, mirror.find(), learner_of(stored)
    assert (tally.tasks, tally.answers) == (len(left), sum(len(task.annotations) for task in left))
    assert tally.untouched == sum(not task.annotations for task in left)
    items = set(learner.pool.items)
    assert learner.encoded == len(items)
    assert mirror.ids(learner.has_vector) == [task.id for task in left if content_of(task.data["text"]) in items]

    record_version(stored.engine, structs.replace(stored.project, expert_instruction="A\0B"), 0)
    assert load_versions(stored.engine, stored.project)[0].text == "A\0B"


def test_shards_share_the_encoding_and_each_learner_sees_all_items(stored):
    stored.put(*(stored.task([(1, "Refunds")] * (number % 2), text=f"Mail {number % 30}") for number in range(40)))
    watcher, workers = learner_of(stored), [learner_of(stored) for _ in range(3)]
    assert progress(stored) == ["Encoding: 0 of 40 tasks."]
    for number, worker in enumerate(workers):
        assert not watcher.is_encoded
        worker.encode_some(60, (number, 3))
        assert watcher.encoded == sum(content_of(f"Mail {text}") % 3 <= number for text in range(30))
    assert watcher.is_encoded
    assert progress(stored) == []
    assert len(learner_of(stored, "another encoder").unencoded(100, answered=True)) == 20

    content = content_of("Mail 0")
    watcher.vector(content)
    workers[0].keep({content: b"newer"})
    assert watcher.vector(content) == b"newer"


def test_items_that_only_others_can_make_are_not_waited_for(stored):
    stored.put(stored.task())
    desk = stored.desk
    learner = Learner(desk.mirror, replace(desk.question, upstream="theirs"), desk.settings, MadeUpEncoder(8), KEY)
    stamps = desk.mirror.stamps
    assert not learner.encode_some(60)
    assert not learner.is_encoded
    assert desk.mirror.stamps == stamps


def test_the_cache_of_items_is_bounded_by_bytes(stored):
    items = StoredItems(stored.engine, 1, KEY, room=250_000)
    large = {content: bytes([content]) * 100_000 for content in range(5)}
    items.update(large)
    assert items.fetch([4, 0, 1, 2, 3, 4]) == [large[content] for content in (4, 0, 1, 2, 3, 4)]
    assert 200_000 < items.cached_bytes <= 250_000
    assert 5 not in items


def test_new_settings_are_applied_in_steps_that_survive_a_restart(stored, monkeypatch):
    monkeypatch.setattr(mirroring, "PAGE_SIZE", 20)
    stored.put(*(stored.task() for _ in range(50)))
    desk = stored.desk
    assert desk.mirror.count(tasks.c.lane == "audit")
    desk.mirror.outdate()

    def restarted():
        return Mirror(stored.engine, stored.project, desk.question, structs.replace(desk.settings, audit_share=0))

    assert restarted().derive_outdated(0)
    assert "Applying new settings: 20 of 50 tasks." in progress(stored)
    assert [restarted().derive_outdated(0) for _ in range(2)] == [True, False]
    assert not desk.mirror.count(tasks.c.lane == "audit")


def test_with_many_answers_the_old_model_serves_while_a_new_one_is_trained(stored, monkeypatch):
    stored.put(*(stored.task([(1, "Refunds")]) for _ in range(10)))
    first = learner_of(stored)
    first.encode_some(60)
    first.current_model()
    monkeypatch.setattr(learning, "MANY_ANSWERS", 5)
    may_train, train = threading.Event(), Learner._train
    monkeypatch.setattr(Learner, "_train", lambda *given: may_train.wait() and train(*given))
    restarted = learner_of(stored)
    assert [restarted.current_model().number for _ in range(2)] == [1, 1]
    may_train.set()
    wait_for(lambda: restarted.current_model().number == 2)


def test_a_kept_docket_follows_new_answers_and_deleted_tasks(stored):
    page = [stored.task([(1, "Refunds"), (2, label)]) for label in ("Account", "Account", "Refunds")]
    stored.put(*page)
    docket = Docket(stored.desk.mirror, "unclear")

    def disputed():
        docket.refresh()
        return [dispute.task for dispute in docket.disputes]

    assert disputed() == [page[0].id, page[1].id]
    for task, label in ((page[0], "Refunds"), (page[2], "Account")):
        stored.put(structs.replace(task, annotations=(task.annotations[0], stored.answer(2, label))))
    assert disputed() == [page[1].id, page[2].id]
    stored.desk.mirror.put([], (page[1].id - 1, page[1].id))
    assert disputed() == [page[2].id]


def test_only_rows_that_tell_nothing_and_that_nobody_can_hold_are_spare(stored):
    def row(number, score, *, blank=False, made=START):
        result = [] if blank else [choice_item(stored.control, "Refunds", f"row-{number}")]
        return Prediction(id=number, created_at=made, result=result, model_version=VERSION, score=score)

    rows = (
        row(1, 0.7),
        row(2, 0.3),  # the place in the queue
        row(3, 0.6, blank=True),
        row(4, 0.5),  # on someone's screen
        row(5, 0.5),  # someone's parent
        structs.replace(row(6, 0.5), model_version="theirs"),
        row(7, 0.5),  # the last before the answers
        row(8, 0.5, made=START + timedelta(days=1)),
    )
    given = (stored.answer(1, "Account", "row-4"), structs.replace(stored.answer(2, "Account"), parent_prediction=5))
    task = structs.replace(stored.task(is_labeled=True, predictions=rows), annotations=given)
    late = START.timestamp() + 20 * DAY
    assert spare_rows(task, late) == [rows[0]]
    assert spare_rows(task, START.timestamp() + 10 * DAY) == []
    assert spare_rows(structs.replace(task, is_labeled=False), late) == []


def test_pruning_waits_for_an_idle_project_and_leaves_answers_as_they_were(client, stored):
    project, _ = mail_project(client, 1)
    [task], control = read_tasks(client, project), parse_config(project.label_config).controls[0]
    rows = [
        client.create_prediction(task.id, [choice_item(control, "Refunds", f"row-{score}")], score, VERSION)
        for score in (0.7, 0.5)
    ]
    client.create_annotation(task.id, rows[1].items)
    client.update_project(project.id, model_version=VERSION)
    [before], mirror = read_tasks(client, project), Mirror(stored.engine, project, None, stored.desk.settings)
    late = time.time() + 20 * DAY
    lately = stored.task([(1, "Refunds")], is_labeled=True)
    made = before.created_at + timedelta(days=20)
    at_work = structs.replace(lately.annotations[0], created_at=made)
    mirror.put([before, structs.replace(lately, id=task.id + 1, annotations=(at_work,))], None)

    Pruner(client, mirror).run(late)
    assert read_tasks(client, project) == [before]
    Pruner(client, mirror).run(late + 2 * DAY)
    [after] = read_tasks(client, project)
    assert after == structs.replace(before, predictions=before.predictions[1:], total_predictions=1)
    assert mirror.find(tasks.c.id == task.id) == [after]
    assert client.project(project.id).model_version == VERSION
