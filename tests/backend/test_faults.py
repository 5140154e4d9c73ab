"""Faults, on a real Label Studio. After each, `ByHand.check_sound` holds us to the four guarantees."""

import multiprocessing
import resource
import signal
import sqlite3
from contextlib import ExitStack, closing
from itertools import count

import httpx
import pytest
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from backend.data_folder import DataFolder
from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.label_studio import LEAD, free_port, label_studio
from backend.demo.mails import generate_mails
from backend.demo.project import simulated_team
from backend.jobs import Job
from backend.settings import Settings
from backend.store.database import open_store
from backend.store.projects import load_projects
from ls_bridge.client import Client
from ls_bridge.errors import ServerError
from ls_bridge.exposure import our_rows
from tests.backend.by_hand import ByHand, work_until_killed
from tests.backend.guarantees import read_ledger, wait_for_guarantees
from tests.backend.proxy import Proxy
from tests.backend.rig import MAIL_CONFIG, Backend, add_in_settings, is_ranking, mail_project, read_tasks, wait_for


@pytest.fixture
def proxy(ls_url):
    with Proxy(ls_url) as running:
        yield running


@pytest.fixture(autouse=True)
def no_pause_after_a_failure(monkeypatch):
    monkeypatch.setattr("backend.rounds._PAUSE_AFTER_FAILURE", 0)


@pytest.fixture
def hand(tmp_path, proxy, client, token, account):
    """A backend behind the proxy, added to a new project."""
    with ByHand(tmp_path / "data", proxy.url, token, client, account(0)) as backend:
        yield backend


class OwnServer:
    """For what would break other tests: a restart, a deleted project, a restored backup."""

    def __init__(self, folder, stack):
        self._folder, self._port, self._stack = folder, free_port(), stack
        self.start()
        self.lead = log_in(self.url, LEAD)
        self.token = personal_access_token(self.lead)
        self.client = Client(self.url, self.token)

    def start(self):
        self.url = self._stack.enter_context(label_studio(self._folder, self._port))

    def stop(self):
        self._stack.close()

    def database(self):
        return closing(sqlite3.connect(self._folder / "label_studio.sqlite3", timeout=60))


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with ExitStack() as stack:
        yield OwnServer(tmp_path_factory.mktemp("own") / "data", stack)


@pytest.fixture
def own_hand(tmp_path, own_server):
    with ByHand(tmp_path / "data", own_server.url, own_server.token, own_server.client, own_server.lead) as backend:
        yield backend


def kill_at(moment, settings, project_id=0):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([work_until_killed.__module__])
    worker = context.Process(target=work_until_killed, args=(moment, settings, project_id))
    worker.start()
    worker.join()
    assert worker.exitcode == -signal.SIGKILL


def test_the_token_does_not_follow_a_redirect(proxy, token):
    proxy.faults["/api/token/refresh/"] = redirect(f"{proxy.url}/elsewhere", 307)
    with pytest.raises(ServerError, match=r"redirects to .*LABEL_STUDIO_URL"):
        Client(proxy.url, token).project(1)
    assert proxy.paths == ["/api/token/refresh/"]


def test_ranking_stops_while_syncing_fails_and_polling_covers_lost_webhooks(proxy, client, token, account, tmp_path):
    project, mails = mail_project(client, 20)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    with Backend(tmp_path / "backend", proxy.url, token, LABELPROOF_ENCODER="ngrams") as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, is_ranking)

        proxy.faults["/api/tasks/"] = Response("Bad gateway", 502)
        annotator.take_turn()
        status = backend.wait_until(project, lambda status: not is_ranking(status))
        assert "502" in status.problems[0]
        assert client.project(project.id).sampling == "Uniform sampling"

        client.update_webhook(client.webhooks(project.id)[0].id, is_active=False)
        assert any(annotator.take_turn().suggested for _ in range(10))  # in random order, some are audit tasks
        proxy.faults.clear()
        status = backend.wait_until(project, lambda status: is_ranking(status) and not status.problems)
        assert status.team.suggestions == 2


def test_a_kill_during_the_migration_leaves_no_half_schema(tmp_path):
    folder = DataFolder(tmp_path / "data").create()
    kill_at("CREATE TABLE ledger", Settings(data_dir=str(folder.path)))
    with closing(sqlite3.connect(folder.database)) as store:
        assert store.execute("SELECT name FROM sqlite_master").fetchall() == []
    assert load_projects(open_store(folder)) == []


@pytest.mark.parametrize(
    "moments",
    [
        pytest.param(["update_webhook", "create_project", "INSERT INTO tasks"], id="adoption and sync"),
        pytest.param(["INSERT INTO vectors", "INSERT INTO models"], id="training"),
        pytest.param(["INSERT INTO ledger", "create_prediction", "create_task", "create_annotation"], id="posting"),
    ],
)
def test_a_killed_worker_is_followed_by_one_that_finishes_its_work(hand, moments):
    for moment in moments:
        kill_at(moment, hand.settings, hand.project.id)
        hand.answer(1)
    hand.check_sound()


@pytest.mark.parametrize("is_stored", [False, True], ids=["down", "too slow"])
def test_label_studio_fails_in_the_middle_of_posting(hand, proxy, is_stored):
    calls = count(1)

    def fail_the_third(environ, start_response):
        if next(calls) != 3:
            return proxy.forward(environ, start_response)
        if is_stored:
            list(proxy.forward(environ, lambda *_: None))
        return Response("Gateway timeout", 504)(environ, start_response)

    proxy.faults["/api/predictions/"] = fail_the_third
    while not hand.round():
        pass
    assert "504" in hand.state.failure
    hand.answer(1)
    hand.check_sound()


def test_label_studio_is_restarted(own_hand, own_server):
    own_hand.settle()
    held = own_hand.annotator.next_task()
    own_server.stop()
    try:
        own_hand.round()
        assert "Can't reach Label Studio" in own_hand.state.failure
    finally:
        own_server.start()
    assert own_hand.answer(2)[0] == held["id"]
    own_hand.check_sound()


def test_webhooks_that_are_doubled_or_out_of_order_change_nothing(hand):
    hand.settle()
    task = hand.answer(2)[0]
    [annotation] = next(found for found in read_tasks(hand.client, hand.project) if found.id == task).annotations
    for action in ["ANNOTATIONS_DELETED", "ANNOTATION_UPDATED", "ANNOTATION_CREATED", "TASKS_DELETED"] * 2:
        event = {"action": action, "project": {"id": hand.project.id}, "annotations": [{"id": annotation.id}]}
        httpx.post(f"{hand.url}/webhook", json=event | {"tasks": [{"id": task}]}, trust_env=False).raise_for_status()
    assert [job.args for job in hand.jobs.huey.pending()] == [(Job.ROUND, hand.project.id)]
    hand.check_sound()


def test_an_expired_token_is_renewed_and_a_revoked_one_is_named(tmp_path, proxy, ls_url, client, account):
    owner = sign_up(ls_url, "simulated-owner@example.com")
    token = personal_access_token(owner)

    def expire(environ, start_response):
        del proxy.faults["/api/tasks/"]
        return proxy.forward(environ | {"HTTP_AUTHORIZATION": "Bearer expired"}, start_response)

    with ByHand(tmp_path / "data", proxy.url, token, client, account(0)) as hand:
        hand.settle()
        proxy.faults["/api/tasks/"] = expire
        hand.round()
        assert (proxy.faults, hand.state.failure) == ({}, None)

        owner.post("/api/token/blacklist/", json={"refresh": token}).raise_for_status()
        proxy.faults["/api/tasks/"] = expire  # the access token that we hold would last five more minutes
        hand.round()
        assert "LABEL_STUDIO_API_KEY" in hand.state.failure
        hand.answer(2)
        hand.restart(api_key=personal_access_token(owner))
        hand.check_sound()


def test_a_label_is_removed_while_it_is_on_someones_screen(hand):
    hand.settle()
    while not (gone := hand.annotator.suggestion(held := hand.annotator.next_task())):
        hand.answer(1)
    hand.client.update_project(hand.project.id, label_config=MAIL_CONFIG.replace(f'<Choice value="{gone}"/>', ""))
    hand.settle()
    hand.annotator.judge = lambda _: gone  # their page still offers it
    assert hand.answer(1) == [held["id"]]
    hand.settle()
    waiting = [task for task in read_tasks(hand.client, hand.project) if not task.annotations]
    assert gone not in {item["value"]["choices"][0] for task in waiting for item in our_rows(task)[-1].items}
    hand.check_sound()


def test_tasks_are_deleted_while_their_suggestions_are_posted(hand, proxy):
    def delete_all_but_two(environ, start_response):
        del proxy.faults["/api/predictions/"]
        for task in read_tasks(hand.client, hand.project)[2:]:
            hand.client.delete_task(task.id)
        return proxy.forward(environ, start_response)

    proxy.faults["/api/predictions/"] = delete_all_but_two
    hand.settle()
    hand.answer(1)
    assert hand.check_sound().queue.tasks == 2


def test_a_deleted_companion_is_made_again_and_a_deleted_project_is_let_go(own_hand, own_server):
    own_hand.settle()
    own_hand.answer(2)
    own_hand.check_sound()
    own_server.lead.delete(f"/api/projects/{own_hand.companions()[0].id}/").raise_for_status()
    own_hand.answer(1)
    own_hand.check_sound()

    ledger = own_hand.ledger()
    own_server.lead.delete(f"/api/projects/{own_hand.project.id}/").raise_for_status()
    own_hand.round(check=True)
    assert (load_projects(own_hand.engine), own_hand.ledger()) == ([], ledger)


def test_ids_are_used_again_after_label_studio_is_restored_from_a_backup(tmp_path, own_server):
    def back_up():
        with own_server.database() as database:
            database.backup(copy := sqlite3.connect(":memory:"))
        return copy

    def restore(copy):
        with closing(copy), own_server.database() as database:
            copy.backup(database)

    def add_tasks(mails):
        hand.client.import_tasks(hand.project.id, [{"text": mail.text} for mail in mails])
        return [task.id for task in read_tasks(hand.client, hand.project)]

    before_the_project = back_up()
    with ByHand(tmp_path / "data", own_server.url, own_server.token, own_server.client, own_server.lead) as hand:
        hand.settle()
        before_the_tasks, mails = back_up(), generate_mails(40)
        ids = add_tasks(mails[-3:])
        hand.settle()
        restore(before_the_tasks)
        assert add_tasks(mails[-6:-3]) == ids
        hand.check_sound()

        first = hand.project
        hand.answer(2)
        hand.settle()
        restore(before_the_project)
        hand.add_project()
        assert (hand.project.id, hand.project.uid != first.uid) == (first.id, True)
        hand.settle()
        hand.answer(1)
        hand.check_sound()


def test_a_full_disk_and_a_second_backend_stop_nobody(client, own_backend, account):
    def allow_files_of(size):
        for process in backend.processes():
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    project, mails = mail_project(client, 10)
    [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
    with own_backend(LABELPROOF_ENCODER="ngrams") as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, is_ranking)
        second = backend.run("serve", "--port", free_port())
        assert (second.returncode, "Another backend is using" in second.stderr) == (2, True)
        ledger = read_ledger(backend.engine)

        allow_files_of(0)
        asked = {"project": project.uid, "label_config": MAIL_CONFIG, "tasks": [{"id": 0, "data": {"text": "Hello"}}]}
        replies = {
            route: httpx.post(f"{backend.url}/{route}", json=body, timeout=60, trust_env=False).status_code
            for route, body in [
                ("setup", asked),
                ("predict", asked),
                ("webhook", {"action": "START_TRAINING", "project": {"id": project.id}}),
            ]
        }
        assert replies == {"setup": 200, "predict": 503, "webhook": 200}
        assert any(annotator.take_turn().suggested for _ in range(10))
        wait_for(lambda: client.project(project.id).sampling == "Uniform sampling")

        allow_files_of(resource.RLIM_INFINITY)
        wait_for_guarantees(backend.engine, client, project, annotator.turns, ledger)
