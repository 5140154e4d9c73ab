"""A real label-studio-ml 1.0.9 server behind us, and one in front of us."""

import json

import httpx
from playwright.sync_api import expect

from backend.demo.label_studio import free_port
from backend.demo.project import simulated_team
from ls_bridge.exposure import VERSION, our_rows, served_blind
from tests.backend.other_backend.server import label_studio_ml
from tests.backend.rig import add_in_settings, is_ranking, mail_project, read_tasks, wait_for

CITIES = """<View><Labels name="place" toName="text"><Label value="City"/><Label value="Person"/></Labels>
<Text name="text" value="$text"/></View>"""


def marked(holder):
    return [item["value"]["text"] for item in holder.items if "text" in item["value"]]


def test_an_upstream_backend_suggests_ranks_learns_and_holds_nobody_up(
    lead_page, lead, ls_url, client, own_backend, account, tmp_path
):
    project, port = client.create_project("Trips (generated)", CITIES), free_port()
    trips = [{"text": f"Trip {number}: from Oslo to Lima", "sureness": 0.9 - number / 100} for number in range(24)]
    client.import_tasks(project.id, [{"data": trip} for trip in trips])
    settings = f'[project.{project.id}]\nupstream = "http://127.0.0.1:{port}"\nrandom_share = 0\nretrain_every = 1'
    with own_backend(settings=settings, LABELPROOF_ENCODER="ngrams") as backend:
        connection = add_in_settings(client, project, backend)
        backend.wait_until(project, lambda status: any("can't be reached" in one for one in status.problems))
        colleague = account(0)
        unaided = colleague.post("/api/dm/actions", params={"id": "next_task", "project": project.id}, json={}).json()
        assert unaided["predictions"] == []
        colleague.post(f"/api/tasks/{unaided['id']}/annotations", json={"result": []}).raise_for_status()

        with label_studio_ml("city_model:Cities", tmp_path / "upstream", port):
            backend.wait_until(project, lambda status: is_ranking(status) and status.queue.waiting == 23)
            backend.wait_for_a_round(project)
            waiting = [task for task in read_tasks(client, project) if not task.annotations]
            assisted = [task for task in waiting if not served_blind(task)]
            assert 0 < len(assisted) < len(waiting)

            page = lead_page
            page.set_default_timeout(60_000)
            page.goto(f"{ls_url}/projects/{project.id}/data")
            with page.expect_response(lambda response: "id=next_task" in response.url) as loading:
                page.get_by_role("button", name="Label All Tasks").click()
            task = loading.value.json()
            assert task["data"]["sureness"] == min(one.data["sureness"] for one in assisted)
            expect(page.locator(".htx-highlight")).to_have_text(["Oslo"], timeout=60_000)
            page.get_by_text("City", exact=False).first.click()
            text = page.locator(".lsf-htx-richtext").bounding_box()
            end = page.evaluate(END_OF_TEXT)
            page.mouse.dblclick(end - 10, text["y"] + 12)
            expect(page.locator(".htx-highlight")).to_have_text(["Oslo", "Lima"], timeout=60_000)
            page.screenshot(path=tmp_path / "edited.png")
            page.get_by_role("button", name="submit").first.click()
            status = backend.wait_until(project, lambda status: status.team.suggestions == 1)
            assert status.team.edited == 1

            # It learns in a process of its own, and says nothing when that is done.
            told = tmp_path / "upstream" / "told.jsonl"
            wait_for(lambda: told.exists() and "Lima" in told.read_text())
            assert task["id"] in [json.loads(line)["task"] for line in told.read_text().splitlines()]
            lead.post(f"/api/ml/{connection.id}/train").raise_for_status()
            latest = lambda: [our_rows(one)[-1] for one in read_tasks(client, project) if not one.annotations]  # noqa: E731
            wait_for(lambda: {tuple(marked(row)) for row in latest()} == {(), ("Oslo", "Lima")})
            assert (tmp_path / "upstream" / "token").read_text() == ""

            smart = {"url": backend.url, "project": project.id, "is_interactive": True}
            lead.patch(f"/api/ml/{connection.id}", json=smart).raise_for_status()
            drawn = {"task": task["id"], "context": {"end": 4}}
            reply = lead.post(f"/api/ml/{connection.id}/interactive-annotating", json=drawn).json()
            assert reply["data"]["result"][0]["value"]["text"] == "Trip"
        assert "can't be reached" in lead.post(f"/api/ml/{connection.id}/interactive-annotating", json=drawn).text


END_OF_TEXT = """() => {
    const range = document.createRange();
    range.selectNodeContents(document.querySelector(".lsf-htx-richtext"));
    return Math.max(...[...range.getClientRects()].map(box => box.right));
}"""


def test_the_adapter_gives_the_same_queue_and_lets_nobody_past_the_password(client, own_backend, account, tmp_path):
    project, mails = mail_project(client, 20)
    with (
        own_backend(LABELPROOF_PASSWORD="open sesame", LABELPROOF_ENCODER="ngrams") as backend,
        label_studio_ml("backend.adapter:Labelproof", tmp_path / "adapter", LABELPROOF_SERVICE_URL=backend.url) as url,
    ):
        asked = {"project": project.uid, "schema": project.label_config, "label_config": project.label_config}
        for route in ("setup", "webhook", "predict"):
            assert httpx.post(f"{url}/{route}", json=asked | {"tasks": []}, trust_env=False).status_code == 401

        client.create_connection(project.id, url, "Ours, wrapped", ("anyone", "open sesame"))
        backend.wait_until(project, lambda status: is_ranking(status) and status.queue.waiting == 20)
        backend.wait_for_a_round(project)
        first = min(read_tasks(client, project), key=lambda task: min(row.score for row in our_rows(task)))
        [annotator] = simulated_team([account(0)], project, mails, slip_rate=0)
        turn = annotator.take_turn()
        assert (turn.task, bool(turn.suggested)) == (first.id, True)
        backend.wait_until(project, lambda status: status.team.suggestions == 1)
        assert {row.model_version for task in read_tasks(client, project) for row in task.predictions} == {VERSION}

        tasks = [{"id": 1, "data": {"text": text}} for text in ("Where is my parcel?", "I want a refund")]
        reply = httpx.post(f"{url}/predict", json=asked | {"tasks": tasks}, auth=("", "open sesame"), trust_env=False)
        assert [row["model_version"] for row in reply.json()["results"]] == [VERSION] * 2
        assert not list((tmp_path / "adapter" / "models").iterdir())
