"""Boxes in a real Label Studio."""

import json
from pathlib import Path

import pytest

from backend.demo.boxes import TITLE, box_panel


def test_a_box_project_gets_its_panel_and_its_fused_boxes_go_back_in(
    client, account, lead, lead_page, labelproof, agree, saved, monkeypatch, ls_url, token
):
    users = [account(number).get("/api/current-user/whoami").json()["id"] for number in (1, 2, 3)]
    url = box_panel(client, users, pictures=16)
    (project,) = (found for found in client.projects() if found.title == TITLE)
    monkeypatch.setenv("LABEL_STUDIO_URL", ls_url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    control = agree("--project", project.id)["shapes"]
    alpha = control["estimates"]["kalos_mean"]["value"]
    saved("export.json", lead.get(f"/api/projects/{project.id}/export?exportType=JSON").content)
    assert agree("export.json")["shapes"]["estimates"] == control["estimates"]
    assert (control["items"], control["threshold_from"]) == (16, "calibration")

    (annotation,) = lead.get(f"/api/tasks/{url.rpartition('=')[2]}").json()["annotations"]
    figures = {item["from_name"]: item["value"]["number"] for item in annotation["result"]}
    assert figures["kalos_mean"] == pytest.approx(alpha)
    lead_page.goto(url)
    assert lead_page.locator(".lp-big").inner_text() == f"{alpha:.2f}"
    assert "simulated" not in lead_page.locator(".lp").inner_text()
    worst = lead_page.locator(".lp-sketch").first
    assert worst.locator("g path").first.bounding_box()["width"] > 10
    assert worst.locator("a").get_attribute("href").endswith(f"task={control['disagreements'][0]['item']}")

    assert labelproof("consensus", "export.json", "--out", "fused.json").status == 0
    fused = client.create_project("Fused", project.label_config)
    client.import_tasks(fused.id, json.loads(Path("fused.json").read_text()))
    assert lead.get(f"/api/projects/{fused.id}").json()["total_annotations_number"] == 16
