import pytest

from backend.data_folder import DataFolder
from backend.jobs import Job, Jobs


@pytest.fixture
def folder(tmp_path):
    return DataFolder(tmp_path / "data").create()


def drain(jobs):
    while task := jobs.huey.dequeue():
        jobs.huey.execute(task)


def test_news_during_a_run_brings_one_more_run(folder):
    runs = []

    def handler(job, project):
        runs.append(project)
        for _ in range(5 if len(runs) == 1 else 0):
            Jobs(folder).request(job, project)
            assert not worker.huey.pending()  # never two at once
        return False

    worker = Jobs(folder, handler)
    worker.request(Job.ROUND, 7)
    drain(worker)
    assert runs == [7, 7]


def test_a_failed_job_can_be_asked_for_again(folder):
    runs = []
    worker = Jobs(folder, lambda job, project: runs.append(project) or 1 / 0)
    for _ in range(2):
        worker.request(Job.ROUND, 7)
        drain(worker)
    assert runs == [7, 7]


def test_a_new_worker_takes_up_what_a_killed_one_held(folder):
    runs = []
    worker = Jobs(folder, lambda job, project: runs.append((job, project)))
    worker.request(Job.REPORT, 1)
    worker.request(Job.ROUND, 2)
    worker.huey.dequeue()
    worker.recover()
    drain(worker)
    assert sorted(runs) == [(Job.REPORT, 1), (Job.ROUND, 2)]


def test_recovery_leaves_a_running_job_alone(folder):
    runs = []

    def handler(job, project):
        runs.append(project)
        worker.recover()
        assert worker.busy_projects() == {7}
        runs.extend(worker.huey.pending())

    worker = Jobs(folder, handler)
    worker.request(Job.ROUND, 7)
    worker.recover()
    drain(worker)
    assert (runs, worker.busy_projects()) == ([7], set())
