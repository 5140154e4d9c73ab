"""Several controls, linked texts and rules together, on a real Label Studio."""

from ls_bridge.exposure import our_rows, served_blind
from tests.backend.rig import add_in_settings, is_ranking, read_tasks, wait_for
from tests.backend.several_controls import LINKED, notes, values
from tests.ls_bridge.file_server import FileServer

RULES = """
[[defaults.rules]]
label = "Delivery"
keywords = ["refund"]
[[defaults.rules]]
label = "Refunds"
keywords = ["delivers"]
"""


def test_a_project_with_several_controls_linked_texts_and_rules(client, lead, own_backend):
    project, truth = client.create_project("Linked notes (generated)", LINKED), notes(36)
    first, *rest = truth
    form = {"params": {"commit_to_project": "false"}, "files": {"file": ("note.txt", first.encode())}}
    lead.post(f"/api/projects/{project.id}/import", **form).raise_for_status()
    [upload] = lead.get(f"/api/projects/{project.id}/file-uploads", params={"all": "true"}).json()

    def latest():
        rows = {task.data["text"]: our_rows(task) for task in read_tasks(client, project) if not served_blind(task)}
        return {text_of.get(link): values(found[-1].items) for link, found in rows.items() if found}

    with FileServer() as server:
        server.files = {f"/{number}": text.encode() for number, text in enumerate(rest)}
        text_of = {server.url + path: body.decode() for path, body in server.files.items()}
        text_of[f"/data/upload/{upload['file'].rpartition('upload/')[2]}"] = first
        client.import_tasks(project.id, [{"data": {"text": link}} for link in (*text_of, f"{server.url}/gone")])
        settings = f'encoder = "ngrams"\nallowed_hosts = ["127.0.0.1:{server.port}"]\n{RULES}'
        with own_backend(settings=settings) as backend:
            add_in_settings(client, project, backend)
            status = backend.wait_until(
                project, lambda status: is_ranking(status) and "1 task whose" in str(status.problems)
            )
            [problem] = [problem for problem in status.problems if "1 task whose text" in problem]
            assert "404" in problem
            # The rules are backwards, so only they can have taught this.
            wait_for(
                lambda: all(
                    ("Refund" in text) != (one.get("topic") == ["ref"]) for text, one in latest().items() if text
                )
            )

            for task in read_tasks(client, project)[:24]:
                answer = {"result": truth[text_of[task.data["text"]]], "lead_time": 5}
                lead.post(f"/api/tasks/{task.id}/annotations", json=answer).raise_for_status()

            def are_right():
                shown = {text: one for text, one in latest().items() if text in rest[24:]}
                return shown and all(one == values(truth[text]) for text, one in shown.items())

            backend.wait_for_a_round(project)
            lead.post(f"/api/ml/{client.connections(project.id)[0].id}/train", json={})
            wait_for(are_right)
            assert latest()[None] == {}
        assert not any(headers["Authorization"] for _, headers in server.requests)
