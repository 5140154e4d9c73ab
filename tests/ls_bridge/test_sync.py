import time

import pytest

from ls_bridge import sync as walk
from ls_bridge.sync import Position, TasksInMemory, sync

CONFIG = """<View><Text name="body" value="$text"/>
<Choices name="topic" toName="body"><Choice value="a"/><Choice value="b"/></Choices></View>"""
ANSWER = [{"from_name": "topic", "to_name": "body", "type": "choices", "value": {"choices": ["a"]}}]


class WatchedCopy(TasksInMemory):
    def __init__(self, after_each_page=lambda copy: None):
        super().__init__()
        self.read = []
        self.after_each_page = after_each_page

    def put(self, tasks, covered):
        super().put(tasks, covered)
        self.read += [task.id for task in tasks]
        self.after_each_page(self)


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(walk, "PAGE_SIZE", 25)


def filled_project(client, size):
    project = client.create_project("Sync test", CONFIG)
    if size:
        client.import_tasks(project.id, [{"text": f"text {number}"} for number in range(size)])
    return project.id


def settled_copy(client, project):
    """A whole copy whose position lies after the import."""
    time.sleep(walk._LATE_COMMIT.total_seconds() + 1.2)
    copy = WatchedCopy()
    position = sync(client, project, copy, Position())
    copy.read.clear()
    return copy, position


@pytest.mark.parametrize("size", [0, 101, 200])
def test_every_task_is_read_once(client, size):
    copy = WatchedCopy()
    assert sync(client, filled_project(client, size), copy, Position()).is_whole
    assert sorted(task.data["text"] for task in copy.tasks.values()) == sorted(f"text {n}" for n in range(size))
    assert len(copy.read) == size


def test_tasks_deleted_during_the_walk_hide_no_living_one(client):
    project = filled_project(client, 101)
    deleted = []

    def delete_ten(copy):
        while len(deleted) < 10:
            deleted.append(copy.read[len(deleted)])
            client.delete_task(deleted[-1])

    copy = WatchedCopy(delete_ten)
    position = sync(client, project, copy, Position())
    assert len(set(copy.read)) == len(copy.read) == 101
    sync(client, project, copy, position)
    assert len(copy.tasks) == 91
    assert not set(deleted) & set(copy.tasks)


def test_later_walks_read_only_what_changed(client, lead):
    project = filled_project(client, 200)
    copy, position = settled_copy(client, project)
    ids = sorted(copy.tasks)

    position = sync(client, project, copy, position)
    assert copy.read == []

    annotation = client.create_annotation(ids[7], ANSWER, lead_time=4.5)
    client.create_prediction(ids[7], ANSWER, 0.25, "v1")
    position = sync(client, project, copy, position)
    assert copy.read == [ids[7]]
    task = copy.tasks[ids[7]]
    assert task.is_labeled
    assert [(found.items, found.lead_time) for found in task.annotations] == [(ANSWER, 4.5)]
    assert [(found.items, found.score, found.model_version) for found in task.predictions] == [(ANSWER, 0.25, "v1")]

    lead.delete(f"/api/annotations/{annotation}/").raise_for_status()
    client.delete_task(ids[150])
    bulk = [{"task": ids[90], "result": ANSWER, "score": 0.5, "model_version": "bulk"}]
    lead.post(f"/api/projects/{project}/import/predictions", json=bulk).raise_for_status()
    copy.read.clear()
    sync(client, project, copy, position)
    assert copy.tasks[ids[7]].annotations == ()
    assert ids[150] not in copy.tasks
    assert [found.model_version for found in copy.tasks[ids[90]].predictions] == ["bulk"]
    assert len(copy.read) <= 2 * walk.PAGE_SIZE + 1


def test_more_changes_than_one_step_reads_bring_no_reading_of_the_rest(client, monkeypatch):
    project = filled_project(client, 40)
    copy, position = settled_copy(client, project)
    changed = sorted(copy.tasks)[:14:2]
    for task in changed:
        client.create_prediction(task, ANSWER, 0.5, "v1")
    monkeypatch.setattr(walk, "PAGE_SIZE", 2)
    position = sync(client, project, copy, position, seconds=0)
    assert not position.is_whole
    assert sync(client, project, copy, position).is_whole
    assert set(copy.read) == set(changed)


def test_predictions_deleted_in_the_data_manager_leave_the_copy(client, lead):
    project = filled_project(client, 3)
    for task in client.tasks(project, after=0, limit=3)[0]:
        client.create_prediction(task.id, ANSWER, 0.5, "v1")
    copy, position = settled_copy(client, project)
    assert copy.prediction_rows() == 3
    everything = {"selectedItems": {"all": True, "excluded": []}}
    lead.post(f"/api/dm/actions?id=delete_tasks_predictions&project={project}", json=everything).raise_for_status()
    position = sync(client, project, copy, position)
    assert copy.prediction_rows() == 0
    copy.read.clear()
    sync(client, project, copy, position)
    assert copy.read == []


def test_a_walk_cut_short_resumes_and_sees_a_large_import(client):
    project = filled_project(client, 60)
    copy = TasksInMemory()
    position = sync(client, project, copy, Position(), seconds=0)
    assert len(copy.tasks) == 25
    client.import_tasks(project, [{"text": f"late {number}"} for number in range(70)])
    for _ in range(200):
        position = sync(client, project, copy, position, seconds=0)
        if position.is_whole:
            break
    assert position.is_whole
    assert len(copy.tasks) == 130


def test_an_access_token_that_the_server_rejects_is_renewed(client):
    project = filled_project(client, 60)
    tokens = client._sdk._client_wrapper._tokens_client

    def spoil(copy):
        # Still good by the SDK's own check, as with a token that expires on its way.
        tokens._access_token = tokens._access_token[:-8] + "A" * 8

    copy = WatchedCopy(spoil)
    sync(client, project, copy, Position())
    assert len(copy.tasks) == 60
