"""What whole rounds ask of another backend, and tell it, against a real store."""

import threading
from itertools import count

import pytest
from flask import abort, request
from msgspec import structs

from backend.means import Means
from backend.store import ledger
from tests.backend.relaying import Relaying, change_state
from tests.backend.stored import StoredProject
from tests.backend.test_upstream import CONFIG, choice, upstream  # noqa: F401


@pytest.fixture
def stored(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    change_state(stored, means=Means(upstream="upstream:1"))
    return stored


@pytest.fixture
def other(upstream):  # noqa: F811
    return upstream


def wait_for_threads(besides):
    for thread in set(threading.enumerate()) - besides:
        if thread.is_alive():
            thread.join()


def settle(relaying, *, retrain=False):
    """Rounds until none is wanted."""
    for number in range(50):
        earlier = set(threading.enumerate())
        wants_more = relaying.round(retrain=retrain and not number)
        wait_for_threads(earlier)
        if not wants_more:
            return relaying
    pytest.fail("The rounds never end.")


def started(stored, other, size=0, **settings):
    stored.put(*(stored.task() for _ in range(size)))
    return settle(Relaying(stored, other.url, **{"audit_share": 0, "random_share": 0} | settings))


def shown(page):
    return {label for task in page for label in task.predictions[-1].items[0]["value"]["choices"]}


def route(other, name, view):
    other.server.app.view_functions[name] = view


def test_random_ids_are_no_news(stored, other):
    ids = count()
    other.answer = lambda _: {"result": [choice("y") | {"id": f"id{next(ids)}"}], "score": 0.5}
    relaying = started(stored, other, 6, retrain_every=1)
    relaying.answer(1, "y")
    settle(relaying)
    asked = len(other.asked)
    relaying.answer(1, "y")
    settle(relaying)
    assert len(other.asked) == asked == 11


def test_a_version_that_always_changes_renews_once(stored, other):
    versions = count(1)
    route(other, "setup", lambda: {"model_version": next(versions)})
    settle(settle(started(stored, other, 3), retrain=True))
    assert len(other.asked) <= 9


def test_the_front_of_the_queue_has_what_the_backend_has_learnt(stored, other):
    relaying = started(stored, other, 70, retrain_every=2)
    other.answer = lambda _: {"result": [choice("No")], "score": 0.9}
    for _ in range(2):
        relaying.answer(2, "No")
        assert shown(settle(relaying).queue(12)) == {"No"}


def test_a_renamed_label_is_never_suggested_and_is_asked_about_again(stored, other):
    started(stored, other, 3)
    other.answer = lambda _: {"result": [choice("Yes")], "score": 0.5}
    change_state(stored, project=structs.replace(stored.project, label_config=CONFIG.replace('"y"', '"sure"')))
    relaying = started(stored, other)
    assert shown(relaying.queue(3)) == {"sure"}
    with stored.engine.connect() as connection:
        entries = list(ledger.entries(connection, stored.project.uid, [1])[1].values())
    assert [entry.result[0]["value"] for entry in entries].count({"choices": ["y"]}) == 1


def test_a_restart_asks_again_only_under_a_new_version(stored, other):
    started(stored, other, 3)
    started(stored, other)
    assert len(other.asked) == 3
    other.version, other.answer = "2", lambda _: {"result": [choice("No")]}
    assert shown(settle(started(stored, other)).queue(3)) == {"No"}


def test_tasks_that_were_read_for_our_own_model_are_asked_about_once(stored, other):
    change_state(stored, means=Means())
    stored.put(stored.task(), stored.task())
    stored.desk.mirror.outdate()
    started(stored, other)
    assert sorted(other.asked) == [1, 2]


def test_earlier_labels_earn_no_requests_and_deleted_tasks_use_none_up(stored, other):
    stored.put(*(stored.task([(1, "y")]) for _ in range(3)))
    relaying = started(stored, other, 12, upstream_tasks=5)
    assert len(other.asked) == 5
    relaying.mirror.put([stored.task() for _ in range(12)], (0, None))
    assert len(settle(relaying).queue(12)) == 5


def test_under_sequential_sampling_the_first_tasks_are_asked_about(stored, other):
    change_state(stored, has_ranked=True, project=structs.replace(stored.project, sampling="Sequential sampling"))
    started(stored, other, 20, upstream_tasks=3)
    assert other.asked == [1, 2, 3]


def test_failing_tasks_use_up_the_allowance_until_start_training(stored, other):
    works, other.answer = other.answer, lambda _: abort(500)
    relaying = started(stored, other, 20, upstream_tasks=2)
    assert len(other.asked) == 2
    other.answer = works
    assert len(settle(relaying, retrain=True).queue(20)) == 2


def test_a_backend_that_answers_one_task_at_a_time_is_sent_one_batch(stored, other):
    sizes = []
    route(other, "predict", lambda: sizes.append(len(request.json["tasks"])) or {"results": [{"result": []}]})
    started(stored, other, 6)
    assert sizes == [1, 2, 1, 1, 1, 1, 1]


def test_start_training_renews_once_the_backend_has_trained(stored, other):
    relaying, may_end, earlier = started(stored, other, 3), threading.Event(), set(threading.enumerate())

    def train():
        may_end.wait()
        other.answer = lambda _: {"result": [choice("No")]}
        return {}

    route(other, "webhook", train)
    relaying.round(retrain=True)
    may_end.set()
    wait_for_threads(earlier)
    assert shown(settle(relaying).queue(3)) == {"No"}
    assert len(other.asked) == 6


def test_an_event_outlasts_a_proxy_with_no_backend_and_a_restart_does_not_repeat_it(stored, other):
    relaying, views = started(stored, other, 3), dict(other.server.app.view_functions)
    route(other, "setup", lambda: abort(502))
    route(other, "webhook", lambda: abort(502))
    relaying.answer(2, "y")
    settle(settle(relaying))
    other.server.app.view_functions.update(views)
    started(stored, other)
    settle(started(stored, other), retrain=True)
    assert [event["action"] for event in other.events] == ["ANNOTATION_CREATED"] * 2 + ["START_TRAINING"]
