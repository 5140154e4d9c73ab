"""Spans as an annotator sees them, in Chromium on a real Label Studio."""

import re

from playwright.sync_api import expect

from ls_bridge.exposure import our_rows
from tests.backend.rig import add_in_settings, is_ranking, read_tasks, wait_for
from tests.backend.span_notes import CONFIG, item, notes, spans

# Each of these would shift a span if the editor counted anything but code points.
OPENING = "  \U0001f469\u200d\U0001f680 Cafe\u0301 \U0001f1f3\U0001f1f4\r\n\U00020bb7 "
ENDING = "\r\nand bring the crate along."
SETTINGS = 'encoder = "ngrams"\n[defaults]\naudit_share = 0\n'

BOX_OF = """words => {
    const walker = document.createTreeWalker(document.querySelector(".lsf-htx-richtext"), NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(words));
    const range = document.createRange(), start = walker.currentNode.data.indexOf(words);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + words.length);
    return range.getBoundingClientRect().toJSON();
}"""


def draw(page, label, words):
    page.locator(".lsf-label", has_text=label).click()
    box = page.evaluate(BOX_OF, words)
    page.mouse.move(box["left"] + 1, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, middle, steps=3)
    page.mouse.up()


def suggested(task):
    return next((row.items for row in reversed(our_rows(task))), [])


def test_spans_are_drawn_on_the_right_words_edited_and_learnt(lead_page, lead, ls_url, client, own_backend, tmp_path):
    page, project = lead_page, client.create_project("Names in notes (generated)", CONFIG)
    page.set_default_timeout(60_000)
    truth = {text + ENDING: items for text, items in notes(3, OPENING, first=100).items()}

    def served_after(action):
        with page.expect_response(lambda response: "id=next_task" in response.url) as loading:
            action()
        return loading.value.json()

    def submit():
        page.get_by_role("button", name=re.compile("^submit", re.IGNORECASE)).first.click()

    def expect_drawn(items):
        expect(page.locator(".htx-highlight")).to_have_text([one["value"]["text"] for one in items], timeout=60_000)

    def with_crate(text):
        return [*truth[text], item(text, text.index("crate"), text.index(" along"), "Parcel")]

    def retrain():
        lead.post(f"/api/ml/{client.connections(project.id)[0].id}/train").raise_for_status()

    def stored(task):
        return next(one for one in read_tasks(client, project) if one.id == task["id"])

    past = [{"data": {"text": text}, "annotations": [{"result": items}]} for text, items in notes(20, OPENING).items()]
    client.import_tasks(project.id, [{"data": {"text": "nobody came today."}}])
    with own_backend(settings=SETTINGS) as backend:
        add_in_settings(client, project, backend)
        backend.wait_until(project, lambda status: is_ranking(status) and status.queue.waiting == 1)
        page.goto(f"{ls_url}/projects/{project.id}/data")
        early = served_after(page.get_by_role("button", name="Label All Tasks").click)
        assert early["predictions"][-1]["result"]
        expect(page.locator(".lsf-htx-richtext")).to_have_text("nobody came today.", timeout=60_000)
        expect_drawn([])

        client.import_tasks(project.id, [*past, *({"data": {"text": text}} for text in truth)])
        backend.wait_until(project, lambda status: status.queue.waiting > len(truth) and status.model.labelled_tasks)
        retrain()
        wait_for(lambda: all(len(suggested(task)) == 2 for task in read_tasks(client, project)[-len(truth) :]))
        first = served_after(submit)
        assert stored(early).annotations[0].items == []
        expect_drawn(truth[first["data"]["text"]])
        draw(page, "Parcel", "crate")
        second = served_after(submit)
        assert spans(stored(first).annotations[0].items) == spans(with_crate(first["data"]["text"]))
        assert backend.wait_until(project, lambda status: status.team.suggestions == 1).team.edit_rate.value == 1

        retrain()
        right = with_crate(second["data"]["text"])
        wait_for(lambda: len(suggested(stored(second))) == len(right))
        assert served_after(page.reload)["id"] == second["id"]
        expect_drawn(right)
        page.screenshot(path=tmp_path / "spans.png")
        served_after(submit)
        assert spans(stored(second).annotations[0].items) == spans(right)
        assert backend.wait_until(project, lambda status: status.team.suggestions == 2).team.edit_rate.value == 0.5
