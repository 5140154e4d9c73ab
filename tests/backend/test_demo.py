import re
import signal
import subprocess
import sys

import psutil
import pytest

from backend.demo.accounts import log_in
from backend.demo.label_studio import LEAD, free_port
from backend.demo.mails import TEAMS, Example, generate_mails
from backend.demo.own_data import read_examples
from backend.demo.project import labelling_config, take_up_project, text_tasks
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError

CLEAN = 'text,label\n"Hello, where is it?",delivery\nMoney back,refund\nMore money back,refund\nNo label,\n'
EXAMPLES = [
    Example("Hello, where is it?", ("delivery",)),
    Example("Money back", ("refund",)),
    Example("More money back", ("refund",)),
    Example("No label", ()),
]


def test_generated_mails_differ_and_some_belong_to_two_teams():
    mails = generate_mails(1000)
    assert len({mail.text for mail in mails}) == 1000
    assert {label for mail in mails for label in mail.labels} == set(TEAMS)
    assert 50 < sum(len(mail.labels) == 2 for mail in mails) < 300


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeffMy mails\r\n\r\nLabel;Text\r\ndelivery;Hello, where is it?\r\nrefund;Money back\r\n;\r\n"
        "refund ;More money back\r\n;No label\r\n",
        CLEAN + ",Refund\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "mine.csv").write_bytes(content.encode())
    assert read_examples(tmp_path / "mine.csv") == EXAMPLES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("words,label\na,b\n", "named 'text'"),
        ("text,label\na,b\n", "not 1"),
        ("text,label\na,b\nc,$d\n", "variable"),
        ("", "empty"),
    ],
)
def test_a_file_that_cannot_serve_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_examples(tmp_path / "mine.csv")


def test_labels_stay_text_in_the_labelling_config():
    labels = ('"/><Image name="x', "R&D <urgent>", "it's")
    assert parse_config(labelling_config(labels, "<Which>?")).controls[0].labels == labels


def test_a_project_that_a_stopped_start_left_empty_is_filled_once(client):
    config = labelling_config(TEAMS, "Which?")
    empty = client.create_project("Stopped early", config, description="A demo")
    for _ in range(2):
        assert take_up_project(client, "Stopped early", "A demo", config, text_tasks(EXAMPLES)).id == empty.id
    assert client.totals(empty.id).tasks == len(EXAMPLES)


@pytest.mark.live
def test_the_demo_serves_a_pre_labelled_task_and_stops_cleanly_on_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "backend", "demo", "--answers", "30", "--port", str(free_port())]
    with psutil.Popen([*command, "--data-dir", tmp_path / "demo"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = ""
            while "ready" not in said and (line := demo.stdout.readline()):
                said += line
            url, project = re.search(r"Project +(http://127\.0\.0\.1:\d+)/projects/(\d+)/data", said).groups()
            assert "Starting the backend." in said
            assert f"Panel     {url}/projects/" in said
            assert f"Boxes     {url}/projects/" in said
            session = log_in(url, LEAD)
            task = session.post(f"/api/dm/actions?id=next_task&project={project}", json={}).json()
            assert task["predictions"][-1]["result"][0]["value"]["choices"][0] in TEAMS
            assert session.get(f"/api/projects/{project}").json()["total_annotations_number"] >= 30
            family = [demo, *demo.children(recursive=True)]
            listening = [link for process in family for link in process.net_connections() if link.status == "LISTEN"]
            assert [link.laddr.ip for link in listening] == ["127.0.0.1"] * 2
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.stdout.read().strip() == "Stopped."
        assert demo.wait() == 0
    assert not any(process.is_running() for process in family)
