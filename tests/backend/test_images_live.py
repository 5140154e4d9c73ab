"""Images and boxes on a real Label Studio, in a browser, with the real models."""

import re
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from ls_bridge.exposure import our_rows
from tests.active_learning.photos import PORTRAIT, as_file, crops, require_vision, scene
from tests.backend.rig import Backend, add_in_settings, read_tasks, wait_for

CHOICES = """<View><Image name="photo" value="$image" maxWidth="400px"/>
<Choices name="what" toName="photo"><Choice value="flower"/><Choice value="china"/></Choices></View>"""
BOXES = (
    '<View><Image name="photo" value="$image"/><RectangleLabels name="box" toName="photo">{}</RectangleLabels></View>'
)
LABELS = """<Label value="Pedestrians" background="#00ff00"/><Label value="Pothole"/>
<Label value="Neckwear" predicted_values="tie" background="red"/>"""
SETTINGS = 'encoder = "ngrams"\n[defaults]\naudit_share = 0'


@pytest.fixture(scope="module")
def backend(tmp_path_factory, ls_url, token):
    require_vision()
    with Backend(tmp_path_factory.mktemp("backend"), ls_url, token, settings=SETTINGS) as running:
        yield running


class Studio:
    """A project of uploaded files, as the lead sees it."""

    def __init__(self, client, lead, backend, page, config, files):
        self.client, self.lead, self.backend, self.page = client, lead, backend, page
        self.project = client.create_project("Photos", config)
        uploads = [(name, (name, body)) for name, body in files.items()]
        lead.post(f"/api/projects/{self.project.id}/import", files=uploads).raise_for_status()
        add_in_settings(client, self.project, backend)

    def tasks(self):
        return {task.data["image"].rpartition("-")[2]: task for task in read_tasks(self.client, self.project)}

    def suggested(self):
        """The values of the latest suggestion, by file."""
        rows = {name: our_rows(task) for name, task in self.tasks().items() if not task.annotations}
        return {name: [item["value"] for item in found[-1].items] for name, found in rows.items() if found}

    def open(self, name):
        self.page.goto(f"{self.client.url}/projects/{self.project.id}/data?task={self.tasks()[name].id}")
        self.page.wait_for_function("document.querySelector('.lsf-main-view img')?.naturalWidth > 0")

    def submit(self):
        with self.page.expect_response(
            lambda response: response.request.method == "POST" and "/annotations" in response.url
        ) as sent:
            self.page.get_by_role("button", name=re.compile("^submit", re.IGNORECASE)).first.click()
        return sent.value.json()["result"]

    def answer(self, name, result, person=None):
        answer = {"result": result, "lead_time": 5}
        (person or self.lead).post(f"/api/tasks/{self.tasks()[name].id}/annotations", json=answer).raise_for_status()

    def retrain(self, labelled):
        self.backend.wait_for_a_round(self.project)
        self.lead.post(f"/api/ml/{self.client.connections(self.project.id)[0].id}/train", json={})
        self.backend.wait_until(self.project, lambda status: status.model.labelled_tasks == labelled)

    def edit_rate(self, suggestions):
        return self.backend.wait_until(
            self.project, lambda status: status.team.suggestions == suggestions
        ).team.edit_rate.value


def test_images_are_classified(client, lead, backend, lead_page, tmp_path):
    files = {
        f"{kind}{number}.jpg": as_file(crop)
        for kind in ("flower", "china")
        for number, crop in enumerate(crops(kind, 12))
    }
    studio = Studio(client, lead, backend, lead_page, CHOICES, files | {"broken.jpg": b"not an image"})
    status = backend.wait_until(
        studio.project, lambda status: status.queue.waiting == 25 and "1 task whose image" in str(status.problems)
    )
    assert "holds no image" in str(status.problems)
    backend.wait_until(studio.project, lambda status: 'No suggestions for "what" yet' in str(status.problems))
    assert all(values == [{}] for values in studio.suggested().values())

    # Backwards, so only these answers can have taught it.
    for number in range(9):
        for kind, label in (("flower", "china"), ("china", "flower")):
            item = {"from_name": "what", "to_name": "photo", "type": "choices", "value": {"choices": [label]}}
            studio.answer(f"{kind}{number}.jpg", [item])
    studio.retrain(18)
    expected = {
        f"{kind}{number}.jpg": [{"choices": [label]}]
        for number in (9, 10, 11)
        for kind, label in (("flower", "china"), ("china", "flower"))
    }
    wait_for(lambda: studio.suggested() == expected | {"broken.jpg": [{}]})

    studio.open("flower9.jpg")
    expect(lead_page.locator("input[name=china]")).to_be_checked(timeout=60_000)
    lead_page.screenshot(path=tmp_path / "choice.png")
    assert len(studio.submit()) == 1
    assert studio.edit_rate(1) == 0
    studio.open("china9.jpg")
    expect(lead_page.locator("input[name=flower]")).to_be_checked(timeout=60_000)
    lead_page.locator("input[name=china]").click()
    studio.submit()
    assert studio.edit_rate(2) == 0.5


def green_outline(page):
    """Where pure green lies on the canvas, in fractions of its sides. The editor takes a moment to lay it out."""
    canvas = page.evaluate("document.querySelector('.konvajs-content')?.getBoundingClientRect().toJSON()")
    if not canvas:
        return None
    edges = [round(canvas[side]) for side in ("left", "top", "right", "bottom")]
    pixels = np.asarray(Image.open(BytesIO(page.screenshot())).convert("RGB").crop(edges))
    down, across = np.nonzero((pixels[..., 1] > 170) & (pixels[..., [0, 2]] < 90).all(axis=2))
    height, width, _ = pixels.shape
    return len(down) and (across.min() / width, down.min() / height, across.max() / width, down.max() / height)


def test_boxes_are_drawn_in_place_and_a_deleted_one_stays_away(client, lead, backend, lead_page, account, tmp_path):
    page, blood = lead_page, BOXES.format('<Label value="RBC"/><Label value="WBC"/>')
    files = {
        "upright.jpg": as_file(scene()),
        "turned.jpg": as_file(scene().transpose(Image.Transpose.ROTATE_90), orientation=6),
        "empty.png": as_file(Image.new("RGB", (800, 100), "skyblue"), "PNG"),
        "broken.jpg": as_file(scene())[:2000],
    }
    studio = Studio(client, lead, backend, page, BOXES.format(LABELS), files)
    cells = Studio(client, lead, backend, page, blood, {"cells.jpg": files["upright.jpg"]})
    backend.wait_until(cells.project, lambda status: "knows none of its labels (RBC, WBC)" in str(status.problems))
    assert not cells.suggested()

    def labels():
        shown = studio.suggested().items()
        return {
            name: [label for value in values for label in value.get("rectanglelabels", [])] for name, values in shown
        }

    both = ["Pedestrians", "Neckwear"]
    wait_for(lambda: labels() == {"upright.jpg": both, "turned.jpg": both, "empty.png": [], "broken.jpg": []})
    backend.wait_until(studio.project, lambda status: "damaged or cut short" in str(status.problems))

    studio.open("upright.jpg")
    wait_for(lambda: green_outline(page) == pytest.approx(PORTRAIT, abs=0.04))
    page.screenshot(path=tmp_path / "boxes.png")
    page.locator(".lsf-outliner-item").get_by_text("Neckwear").click()
    page.keyboard.press("Backspace")
    expect(page.locator(".lsf-outliner-item")).to_have_count(1, timeout=60_000)
    [person] = studio.submit()
    assert studio.edit_rate(1) == 1

    # Simulated colleagues want no tie either.
    for number in range(3):
        studio.answer("upright.jpg", [person | {"id": f"own{number}", "origin": "manual"}], account(number))
    studio.retrain(1)
    wait_for(lambda: labels()["turned.jpg"] == ["Pedestrians"])
    studio.open("turned.jpg")
    wait_for(lambda: green_outline(page) == pytest.approx(PORTRAIT, abs=0.04))
    page.screenshot(path=tmp_path / "turned.png")
    studio.submit()
    assert studio.edit_rate(2) == 0.5

    studio.open("empty.png")
    expect(page.locator(".konvajs-content").first).to_be_visible(timeout=60_000)
    page.screenshot(path=tmp_path / "empty.png")
    assert studio.submit() == []
