"""The whole loop, as a lead and an annotator see it."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

from backend.demo.project import simulated_team
from ls_bridge.exposure import our_rows, served_blind
from ls_bridge.results import votes
from tests.backend.rig import is_ranking, mail_project, read_tasks, wait_for

expect.set_options(timeout=60_000)


def queue(client, project):
    """The ranked tasks that have a suggestion, in the order of their scores."""
    waiting = [task for task in read_tasks(client, project) if our_rows(task) and not task.annotations]
    return [task.id for task in sorted(waiting, key=place) if not served_blind(task)]


def place(task):
    return min(row.score for row in our_rows(task))


def label_of(holder):
    return holder.items[0]["value"]["choices"][0]


def next_task_after(page, action):
    """Do something that loads the next task, and give that task once it is on screen."""
    with page.expect_response(lambda response: "id=next_task" in response.url) as loading:
        action()
    task = loading.value.json()
    expect(page.get_by_text(task["data"]["text"], exact=True).first).to_be_visible()
    return task


def test_the_whole_loop(lead_page, lead, ls_url, client, backend, account, tmp_path):
    page = lead_page
    page.set_default_timeout(60_000)
    project, mails = mail_project(client, 150)

    page.goto(f"{ls_url}/projects/{project.id}/settings/ml")
    page.get_by_role("button", name=re.compile("model", re.IGNORECASE)).first.click()
    page.fill("input[name=title]", "Our helper")
    page.fill("input[name=url]", backend.url)
    page.get_by_text("Validate and Save").click()
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    backend.wait_until(project, lambda status: is_ranking(status) and status.queue.waiting == 150)
    backend.wait_for_a_round(project)
    first_order = queue(client, project)

    def submit():
        page.get_by_role("button", name=re.compile("^submit", re.IGNORECASE)).first.click()

    def ticked(task):
        return page.locator(f"input[name='{task['predictions'][-1]['result'][0]['value']['choices'][0]}']")

    # Accept one suggestion, and change the next.
    page.goto(f"{ls_url}/projects/{project.id}/data")
    task = next_task_after(page, page.get_by_role("button", name="Label All Tasks").click)
    assert task["id"] == first_order[0]
    expect(ticked(task)).to_be_checked()
    page.screenshot(path=tmp_path / "suggestion.png")
    task = next_task_after(page, submit)
    assert task["id"] == first_order[1]
    expect(ticked(task)).to_be_checked()
    page.locator("input[type=checkbox][name]:not(:checked)").first.click()
    held = next_task_after(page, submit)
    backend.wait_until(project, lambda status: status.team.suggestions == 2)
    [me] = backend.status_json(project)["annotators"]
    assert (me["suggestions"], me["edit_rate"]["value"]) == (2, 0.5)

    # Two simulated colleagues answer some ordinary tasks and all the audit tasks, and the model learns from them.
    colleagues = simulated_team([account(0), account(1)], project, mails, slip_rate=0.15)
    for task in read_tasks(client, project):
        takers = colleagues if served_blind(task) else colleagues[:1] if task.id in first_order[60:90] else []
        for colleague in takers:
            colleague.submit({"id": task.id, "predictions": []}, colleague.judge({"data": task.data}))
    lead.post(f"/api/ml/{client.connections(project.id)[0].id}/train").raise_for_status()
    backend.wait_until(project, lambda status: status.model.labelled_tasks == 32)

    def settled_order():
        before = queue(client, project)
        now = datetime.now(UTC) + timedelta(seconds=1)
        backend.wait_until(project, lambda status: status.synced_at > now)  # a whole round that began after now
        return before == queue(client, project) and [task for task in before if task != held["id"]]

    new_order = wait_for(settled_order)
    assert new_order[:10] != first_order[3:13]
    task = next_task_after(page, submit)
    assert task["id"] == new_order[0]
    expect(ticked(task)).to_be_checked()

    status = backend.wait_until(project, lambda status: status.team.suggestions == 3 and status.panel_is_current)
    pairs = [
        [label_of(vote) for vote in sorted(votes(task), key=lambda vote: vote.completed_by)]
        for task in read_tasks(client, project)
        if served_blind(task)
    ]
    kappa = cohen_kappa_score(*zip(*pairs, strict=True))
    assert 0 < kappa < 1
    page.goto(status.panel)
    panel = page.locator(".lp")
    expect(panel).to_contain_text("Cohen's kappa")
    expect(panel.locator(".lp-big")).to_have_text(f"{kappa:.2f}")
    expect(panel).to_contain_text("changed 1 of 3 suggestions")
    expect(panel).not_to_contain_text("example.com")
    page.screenshot(path=tmp_path / "panel.png")
