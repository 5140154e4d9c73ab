"""Posting the report to a real Label Studio."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from sklearn.metrics import cohen_kappa_score

from agreement import proportion
from agreement.report import Figure, Section
from agreement.sidecar import publish
from ls_bridge.client import Client

LABELS = ["billing", "refund", "shipping"]
CONFIG = f"""<View><Text name="body" value="$text"/><Choices name="topic" toName="body">
{"".join(f'<Choice value="{label}"/>' for label in LABELS)}</Choices></View>"""
WRITES = [name for name in vars(Client) if name.startswith(("create_", "update_", "delete_"))]
EDIT_RATE = Section(
    "Suggestions",
    ("People changed one suggestion in five.",),
    (Figure("Edit rate", proportion(16, 80, empty_reason=""), percent=True),),
    tuple(Figure(f"Day {day}", proportion(9 - day, 20, empty_reason=""), percent=True) for day in range(1, 7)),
)


class KilledError(Exception):
    pass


class Watched(Client):
    """A real client that lists its writes, and dies before one more than it is allowed."""

    def __init__(self, url, token, allowed=None):
        super().__init__(url, token)
        self.writes, self.allowed = [], allowed

    def __getattribute__(self, name):
        method = super().__getattribute__(name)

        def write(*arguments, **options):
            if len(self.writes) == self.allowed:
                raise KilledError
            self.writes.append(name)
            return method(*arguments, **options)

        return write if name in WRITES else method


def choice(label):
    return [{"from_name": "topic", "to_name": "body", "type": "choices", "value": {"choices": [label]}}]


def tasks_of(client, project):
    return client.tasks(project.id, after=0, limit=500)[0]


def companions(client, project):
    return [other for other in client.projects() if f"project {project.id} can" in (other.description or "")]


def posted(client, project):
    """The one task and the figures of its one annotation, in the one companion."""
    (companion,) = companions(client, project)
    (task,) = tasks_of(client, companion)
    (annotation,) = task.annotations
    return task, {item["from_name"]: item["value"]["number"] for item in annotation.items}


@pytest.fixture(scope="module")
def people(account):
    return [account(number).get("/api/current-user/whoami").json()["id"] for number in (1, 2)]


@pytest.fixture
def labelled(client, people):
    """Makes a project in which two simulated annotators gave these labels."""

    def make(first=("billing", "refund"), second=("billing", "billing"), title="Support mail"):
        project = client.create_project(title, CONFIG)
        tasks = [
            {
                "data": {"text": f"Mail {number} <b>about</b> my order"},
                "annotations": [
                    {"completed_by": person, "result": choice(label)}
                    for person, label in zip(people, labels, strict=True)
                    if label
                ],
            }
            for number, labels in enumerate(zip(first, second, strict=True))
        ]
        client.import_tasks(project.id, tasks)
        return project

    return make


def test_the_lead_reads_scikit_learns_kappa_on_the_panel(client, labelled, lead_page, tmp_path):
    draw = random.Random(0)
    first = draw.choices(LABELS, k=80)
    second = [label if draw.random() < 0.75 else draw.choice(LABELS) for label in first]
    kappa = cohen_kappa_score(first, second)
    project = labelled(first, second)

    published = publish(client, project, tasks_of(client, project), sections=[EDIT_RATE])

    assert f"Cohen's kappa is {kappa:.2f} on 80 tasks" in published.summary
    assert posted(client, project)[1]["cohen_kappa"] == pytest.approx(kappa)
    lead_page.goto(published.url)
    assert lead_page.locator(".lp-big").inner_text() == f"{kappa:.2f}"
    lead_page.screenshot(path=tmp_path / "panel.png")
    text = lead_page.locator(".lp").inner_text()
    assert text.index("Cohen's kappa") < text.index("Edit rate") < text.index("What to do next")
    assert all(name in text for name in published.pseudonyms.values())
    assert "simulated-1" not in text
    assert "<b>about</b>" in text
    with lead_page.context.expect_page() as opened:
        lead_page.locator(".lp-disagreements a").first.click()
    opened.value.wait_for_url(f"**/projects/{project.id}/data?*task=*")


def test_figures_are_updated_in_place_and_only_when_they_change(client, ls_url, token, labelled, account):
    project = labelled(["billing", "refund", "refund"], ["billing", "refund", None])
    url = publish(client, project, tasks_of(client, project)).url
    before, _ = posted(client, project)

    watched = Watched(ls_url, token)
    publish(watched, project, [task for task in tasks_of(client, project) if len(task.annotations) > 1])
    publish(watched, project, tasks_of(client, project))
    assert watched.writes == []

    last = tasks_of(client, project)[-1]
    account(2).post(f"/api/tasks/{last.id}/annotations/", json={"result": choice("billing")}).raise_for_status()
    assert publish(watched, project, tasks_of(client, project)).url == url
    after, figures = posted(client, project)
    assert watched.writes == ["update_task", "update_annotation"]
    assert after.annotations[0].id == before.annotations[0].id
    assert (figures["tasks"], figures["cohen_kappa"]) == (3, pytest.approx(0.4))


@pytest.mark.parametrize("writes", [1, 2])
def test_a_post_killed_between_two_writes_is_finished_by_the_next(client, ls_url, token, labelled, writes):
    project = labelled()
    with pytest.raises(KilledError):
        publish(Watched(ls_url, token, allowed=writes), project, tasks_of(client, project))
    publish(client, project, tasks_of(client, project))
    assert posted(client, project)[1]["tasks"] == 2


def test_writers_that_race_leave_one_of_everything(client, ls_url, token, labelled):
    project = labelled()
    tasks = tasks_of(client, project)
    with ThreadPoolExecutor(3) as pool:
        urls = set(pool.map(lambda _: publish(Client(ls_url, token), project, tasks).url, range(3)))
    assert [url.rpartition("=")[2] for url in urls] == [str(posted(client, project)[0].id)]


def test_a_second_companion_is_set_aside_and_never_deleted(client, labelled):
    project = labelled()
    publish(client, project, tasks_of(client, project))
    (first,) = companions(client, project)
    second = client.create_project(first.title, first.label_config)  # as a busy server does when it retries
    publish(client, project, tasks_of(client, project))
    assert companions(client, project) == [first]
    assert client.project(second.id).title == "Unused copy of a quality report"


def test_the_companion_is_found_after_renames_and_remade_after_deletion(client, lead, labelled):
    project = labelled(title="A title of exactly fifty characters, the most ever")
    tasks = tasks_of(client, project)
    url = publish(client, project, tasks).url
    assert companions(client, project)[0].title == "A title of exactly fifty characters, th… · quality"

    client.update_project(project.id, title="Short")
    project = client.project(project.id)
    assert publish(client, project, tasks).url == url
    (companion,) = companions(client, project)
    assert companion.title == "Short · quality"

    client.update_project(companion.id, title="The lead's own name")
    assert publish(client, project, tasks).url == url
    assert companions(client, project)[0].title == "The lead's own name"

    lead.delete(f"/api/projects/{companion.id}/").raise_for_status()
    assert publish(client, project, tasks).url != url
    assert posted(client, project)[1]["tasks"] == 2


def test_a_sidecar_keeps_the_backends_sections_until_the_backend_is_disconnected(client, labelled):
    project = labelled()
    tasks, connected = tasks_of(client, project), replace(project, model_version="labelproof")
    publish(client, connected, tasks, sections=[EDIT_RATE])
    publish(client, connected, tasks)
    assert "Edit rate" in posted(client, project)[0].data["panel"]
    publish(client, project, tasks)
    assert "Edit rate" not in posted(client, project)[0].data["panel"]


def test_names_are_shown_only_by_setting(client, labelled, people):
    project = labelled()
    published = publish(client, project, tasks_of(client, project), show_names=True)
    assert published.pseudonyms[people[0]] == "simulated-1@example.com"
    assert "simulated-1@example.com" in posted(client, project)[0].data["panel"]


def test_a_project_with_no_overlap_is_told_how_to_get_some(client, labelled):
    project = labelled(["billing", None], [None, "refund"])
    assert "have two people answer the same" in publish(client, project, tasks_of(client, project)).summary
    assert posted(client, project)[1] == {"tasks": 0}


def test_a_config_with_nothing_to_score_says_so_and_may_gain_controls_later(client):
    boxes = '<Video name="image" value="$image"/><VideoRectangle name="box" toName="image"/>'
    project = client.create_project("Boxes", f"<View>{boxes}</View>")
    assert publish(client, project, []).summary.startswith("Nothing here can be scored: add a control")
    assert "Not scored: <b>box</b>" in posted(client, project)[0].data["panel"]

    more = '<Rating name="sharp" toName="image"/><Number name="cars" toName="image"/>'
    client.update_project(project.id, label_config=f"<View>{boxes}{more}</View>")
    publish(client, client.project(project.id), [])
    assert posted(client, project)[1] == {"tasks": 0, "tasks_2": 0}
