"""The store, locks, secrets and jobs on real PostgreSQL and Redis servers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from filelock import Timeout
from flask import Flask

from active_learning.encoders import find_encoder
from backend.board import Board, Note
from backend.crew import Crew, admitted
from backend.data_folder import DataFolder
from backend.jobs import Job, Jobs, Wish
from backend.learning.learner import Learner
from backend.service import running_backend, running_worker
from backend.settings import Settings
from backend.spare_encoding import encode_a_shard
from backend.store.changes import Changes, Setting
from backend.store.database import STORE_FAULTS, open_store
from backend.store.schema import metadata
from backend.web.access import access_for
from backend.web.outages import THREADS, ride_out_outages
from backend.workplace import Workplace
from ls_bridge.errors import InputError
from ls_bridge.records import Task
from tests.backend.rig import wait_for
from tests.backend.servers import Postgres, Redis
from tests.backend.stored import START, StoredProject


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def machines(tmp_path, postgres, redis):
    """The data folders of two machines."""
    database = postgres.new_database()
    return [DataFolder(tmp_path / name, database, redis.url).create() for name in "ab"]


def test_machines_that_start_together_migrate_once(machines):
    with ThreadPoolExecutor() as pool:
        engine, _ = pool.map(open_store, machines)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert not any(folder.database.exists() for folder in machines)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql://labelproof:s3cret@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://labelproof:a@s3cret@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("mysql://labelproof:s3cret@127.0.0.1:{port}/postgres", "must look like postgresql://"),
        ("labelproof:s3cret", "must look like postgresql://"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(tmp_path, postgres, address, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        open_store(DataFolder(tmp_path, address.format(port=postgres.port)))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("redis://:s3cret@127.0.0.1:{port}", "Redis can't be used: .*password"),
        ("redis://:s3cret/x@127.0.0.1:{port}", "must look like redis://"),
        ("redis://:a@s3cret@127.0.0.1:{port}", "must look like redis://"),
        ("s3cret", "must look like redis://"),
    ],
)
def test_a_wrong_redis_address_is_explained_without_its_password(tmp_path, postgres, redis, address, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Board(DataFolder(tmp_path, postgres.address("postgres"), address.format(port=redis.port))).check()
    assert "s3cret" not in str(refusal.value)


def test_one_address_without_the_other_is_told_what_is_missing(tmp_path, machines):
    folder = machines[0]
    alone = Settings(api_key="unused", data_dir=str(tmp_path), database_url=folder.database_url, encoder="ngrams")
    with pytest.raises(InputError, match="Set `database_url` too"):
        DataFolder(tmp_path, redis_url=folder.redis_url)
    for running in (running_worker(alone), running_backend(alone, with_worker=False)):
        with pytest.raises(InputError, match="Set both"), running:
            pass
    with (
        admitted(open_store(folder), "ngrams", has_redis=False),
        pytest.raises(InputError, match="set `redis_url`"),
        running_backend(alone),
    ):
        pass


def test_a_machine_with_another_encoder_is_refused(machines):
    engine = open_store(machines[0])
    with (
        admitted(engine, "one", has_redis=True),
        admitted(engine, "one", has_redis=True),
        pytest.raises(InputError, match="another encoder"),
        admitted(engine, "other", has_redis=True),
    ):
        pass


def test_all_machines_have_the_same_secrets_wherever_they_listen(machines):
    open_store(machines[0])
    web, worker = (
        access_for(Settings(host=host, redis_url=folder.redis_url), folder)
        for host, folder in zip(["0.0.0.0", "127.0.0.1"], machines, strict=True)
    )
    assert web == worker
    assert {folder.password.read_text().strip() for folder in machines} == {web.password}


def test_a_lock_holds_between_machines(machines):
    here, there = machines
    with here.project_lock(1), there.project_lock(2), pytest.raises(Timeout):
        there.project_lock(1).acquire(timeout=0)
    with there.project_lock(1).acquire(timeout=0):
        pass


def test_whoever_lost_a_lock_in_a_restart_can_record_no_change(machines, postgres):
    changes = Changes(open_store(machines[0]), "1.1")
    with machines[0].project_lock(1):
        postgres.stop()
        postgres.start()
        for _ in range(2):
            with pytest.raises(STORE_FAULTS):
                changes.record(Setting.SAMPLING, "too late")
    with machines[0].project_lock(1):
        changes.record(Setting.SAMPLING, "in time")
    assert changes.before(Setting.SAMPLING) == {0: "in time"}


def test_workers_share_projects_evenly_and_hand_over_only_idle_ones(machines):
    engine, projects, dropped = open_store(machines[0]), {1, 3, 5, 7}, []
    first, second = Crew(engine, dropped.append), Crew(engine, dropped.append)
    assert not machines[1].is_served()
    assert first.share_out(projects, set(), set) == projects
    assert second.share_out(projects, set(), set) == set()
    assert machines[1].is_served()

    first.share_out(projects, set(), lambda: {7})
    assert not first.holds(7)
    assert (second.share_out(projects, set(), set), dropped) == ({5}, [5])
    first.share_out(projects, set(), set)
    assert (second.share_out(projects, set(), set), dropped) == ({7}, [5, 7])

    assert [crew.share_out(projects, {9}, set) for crew in (second, first)] == [{9}, set()]
    assert not first.leave()
    assert second.share_out(projects, set(), set) == {1, 3}
    assert second.mine == projects
    assert second.leave()


def test_other_workers_encode_the_rest_of_a_project_and_no_text_twice(machines):
    source, encoded, both_at_work = find_encoder("ngrams"), [], threading.Barrier(2, timeout=60)
    stored = StoredProject(machines[0].path, database_url=machines[0].database_url)
    desk, texts = stored.desk, [f"Mail {number}" for number in range(100)]
    desk.mirror.put([Task(id=n, data={"text": text}, created_at=START) for n, text in enumerate(2 * texts, 1)], None)
    own = Learner(desk.mirror, desk.question, desk.settings, source.load(), source.key)
    own.read(desk.mirror.find()[:1])

    def lend_a_hand(folder):
        encode, has_begun = source.load().encode, threading.Event()

        def noting(batch):
            if mails := [text for text in batch if text in texts]:
                encoded.extend(mails)
                if not has_begun.is_set():
                    has_begun.set()
                    both_at_work.wait()
            return encode(batch)

        encoder = SimpleNamespace(encode=noting)
        while encode_a_shard(Workplace(stored.settings, folder, stored.engine, None, None, source, encoder), 1):
            pass

    with ThreadPoolExecutor() as pool:
        list(pool.map(lend_a_hand, machines))
    assert sorted(encoded) == sorted(texts[1:])
    assert (own.is_encoded, own.encoded) == (True, len(texts))


def test_a_request_made_while_redis_is_down_arrives_when_it_is_back(machines, redis, caplog):
    redis.stop()
    try:
        for _ in range(3):
            Jobs(machines[0]).request(Job.ROUND, 4, Wish.RETRAIN)
        assert Board(machines[1]).read() == []
    finally:
        redis.start()
    assert wait_for(Board(machines[1]).read) == [Note(4, "round retrain")]
    assert "Redis is failing" in caplog.text
    assert redis.password not in caplog.text


def test_requests_that_hang_on_the_store_leave_threads_for_submit():
    app, is_back, hanging = Flask(__name__), threading.Event(), []
    app.add_url_rule("/setup", "setup", lambda: str(hanging.append(1) or is_back.wait()))
    app.add_url_rule("/webhook", "webhook", lambda: "queued")
    ride_out_outages(app)
    with ThreadPoolExecutor(THREADS) as server:
        try:
            setups = [server.submit(app.test_client().get, "/setup") for _ in range(2 * THREADS)]
            assert server.submit(app.test_client().get, "/webhook").result(60).text == "queued"
        finally:
            is_back.set()
    assert {setup.result().status_code for setup in setups} == {200}
    assert len(hanging) >= THREADS / 2
