"""Two web processes and two workers on PostgreSQL and Redis, for a Label Studio that is on PostgreSQL too."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle

import httpx
import pytest
from werkzeug.wrappers import Request, Response

from backend.crew import count_workers
from backend.data_manager.tabs import DISAGREEMENTS
from backend.demo.accounts import log_in, personal_access_token, sign_up
from backend.demo.annotators import work_together
from backend.demo.label_studio import LEAD
from backend.demo.project import simulated_team
from backend.store.models import model_facts
from ls_bridge.client import Client
from ls_bridge.exposure import VERSION
from ls_bridge.records import UNCERTAINTY_SAMPLING, UNIFORM_SAMPLING
from ls_bridge.results import choice_item
from tests.backend.guarantees import read_ledger, wait_for_guarantees
from tests.backend.proxy import serving
from tests.backend.rig import Backend, mail_project, read_tasks, wait_for
from tests.backend.servers import Postgres, Redis, label_studio_on


@pytest.fixture
def own_server(tmp_path):
    with Postgres() as postgres, label_studio_on(postgres, tmp_path / "label-studio") as url:
        yield url


def in_turns(webs):
    """A load balancer."""
    turns, http = cycle(webs), httpx.Client(timeout=60, trust_env=False)

    @Request.application
    def forward(request):
        url, body = next(turns).url + request.path, request.get_data()
        reply = http.request(request.method, url, headers=[*request.headers], content=body)
        return Response(reply.content, reply.status_code, mimetype="application/json")

    return forward


@contextmanager
def at_work(team):
    """The annotators take a few turns beside whatever the block does. A Submit that fails is raised."""
    with ThreadPoolExecutor(1) as pool:
        shift = pool.submit(work_together, team, 4)
        yield
    shift.result()


def test_the_work_goes_on_whichever_part_fails(own_server, tmp_path):
    lead = log_in(own_server, LEAD)
    token = personal_access_token(lead)
    client = Client(own_server, token)
    project, mails = mail_project(client, 20)
    second = sign_up(own_server, "simulated-1@example.com")
    team = simulated_team([lead, second], project, mails, slip_rate=0.1)

    def wait_for_sampling(sampling):
        wait_for(lambda: client.project(project.id).sampling == sampling)

    def wait_for_a_retrain():
        """Start Training goes by way of a web process and Redis."""
        number = model_facts(engine, project.id).number
        lead.post(f"/api/ml/{connection.id}/train").raise_for_status()
        wait_for(lambda: model_facts(engine, project.id).number > number)

    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "ENCODER": "ngrams"}
        environment = {f"LABELPROOF_{name}": value for name, value in shared.items()}
        machines = [
            Backend(tmp_path / f"machine-{number}", own_server, token, command=command, **environment)
            for number, command in enumerate(2 * ["serve --no-worker"] + 2 * ["worker"])
        ]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(stack.enter_context, machines))
        webs, workers, engine = machines[:2], machines[2:], machines[0].engine
        address = stack.enter_context(serving(in_turns(webs)))
        login = ("any", webs[0].data_folder.password.read_text().strip())
        connection = client.create_connection(project.id, address, "My model", login)
        wait_for_sampling(UNCERTAINTY_SAMPLING)
        wait_for(lambda: count_workers(engine) == 2)
        [owner] = [worker for worker in workers if "is connected" in worker.log.read_text()]
        [heir] = set(workers) - {owner}

        ledger = read_ledger(engine)
        with at_work(team):
            wait_for(lambda: any(annotator.turns for annotator in team))
            owner.crash()
            wait_for_a_retrain()

        redis.stop()
        postgres.stop()
        with at_work(team):
            wait_for_sampling(UNIFORM_SAMPLING)
        with at_work(team):
            postgres.start()
            wait_for_sampling(UNCERTAINTY_SAMPLING)
        redis.start()
        wait_for_a_retrain()

        turns = [turn for annotator in team for turn in annotator.turns]
        status = wait_for_guarantees(engine, client, project, turns, ledger)
        assert webs[1].status_json(project)["team"]["suggestions"] == status.team.suggestions > 0

        check_the_disagreements_tab(client, lead, project, team)
        assert heir.stop() == 0
        assert client.project(project.id).sampling == UNIFORM_SAMPLING
        exported = heir.run("export", "--project", project.id, "--out", tmp_path / "labels.csv")
        assert exported.returncode == 0, exported.stderr
        assert len(list(csv.DictReader((tmp_path / "labels.csv").open()))) > 0
        assert heir.run("disconnect", "--project", project.id).returncode == 0
        assert (client.connections(project.id), client.project(project.id).sampling) == ([], project.sampling)

        logs = "".join(machine.log.read_text() for machine in machines)
        assert not any(secret in logs for secret in (postgres.password, redis.password, login[1], "Traceback"))

    check_the_order_of_the_queue(client, lead)


def check_the_disagreements_tab(client, lead, project, team):
    """On PostgreSQL a filter for numbers would fail on the blank cell of a dispute that has been settled."""

    def listed():
        tab = DISAGREEMENTS.among(client.tabs(project.id), {})
        reply = tab and lead.get("/api/tasks", params={"project": project.id, "view": tab.id}).raise_for_status()
        return {task["id"] for task in reply.json()["tasks"]} if reply else set()

    control = team[0].control
    disputed, settled = (task.id for task in [task for task in read_tasks(client, project) if not task.annotations][:2])
    for task in (disputed, settled):
        client.update_task(task, overlap=2)
        for annotator, label in zip(team, control.labels, strict=False):
            annotator.submit({"id": task, "predictions": []}, label)
    wait_for(lambda: {disputed, settled} <= listed())
    [votes] = [task.annotations for task in read_tasks(client, project) if task.id == settled]
    for vote in votes:
        client.update_annotation(vote.id, [choice_item(control, control.labels[0], "changed")])
    wait_for(lambda: listed() & {disputed, settled} == {disputed})


def check_the_order_of_the_queue(client, lead):
    """The lowest score comes first, and of two rows the newer one pre-fills, whatever its score."""
    project, mails = mail_project(client, 3)
    [annotator] = simulated_team([lead], project, mails, slip_rate=0)
    control, (first, second, third) = annotator.control, (task.id for task in read_tasks(client, project))
    old, new = control.labels[:2]
    for task, label, score in [
        (first, old, 0.5 - 1e-9),
        (second, old, 0.5 - 2e-9),
        (third, old, 0.7),
        (third, new, 0.5 - 3e-9),
        (second, new, 0.7),
    ]:
        client.create_prediction(task, [choice_item(control, label, "key")], score, VERSION)
    client.update_project(project.id, sampling=UNCERTAINTY_SAMPLING, model_version=VERSION)
    served = [annotator.take_turn() for _ in range(3)]
    assert [(turn.task, turn.suggested) for turn in served] == [(third, new), (second, new), (first, old)]
