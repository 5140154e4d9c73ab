"""Labels, names, titles and tasks stay text in every page, terminal and spreadsheet."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.sax.saxutils import quoteattr

from msgspec import structs

from agreement.files import read_files
from agreement.report import build_report, html
from backend.store.guidelines import record_version
from backend.store.projects import ReportState, load_project, save_report, save_state
from tests.agreement import specimens
from tests.backend.stored import REVIEWER, StoredProject
from tests.backend.test_dashboard import Dashboard


def hostile(word, escape="\x1b[2J"):
    """A formula that also leaves any attribute or element, and holds Rich's markup and terminals' codes."""
    return f"={word}\"' evil=1></textarea><evil>[/no]{escape}\x9b2J"


class Elements(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("evil", "script")
        assert "evil" not in dict(attributes)


def check_page(page, *words):
    Elements().feed(page)
    for word in words:
        assert f"={word}&#34;" in page


def check_terminal(ran, *words):
    assert ran.status == 0, ran.err
    assert not re.search("[\x1b\x9b]", ran.out + ran.err)
    for word in words:
        assert f'={word}"' in ran.out


def check_spreadsheet(text, *words):
    cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
    assert not [cell for cell in cells if cell.startswith("=")]
    for word in words:
        assert any(cell.startswith(f"'={word}") for cell in cells)


def test_reports_on_an_export(labelproof):
    controls = ["topic", "tags", "tree", "note", "span", "box"]
    people = [hostile(name) for name in ("ana", "ben", "cy")]
    export = json.dumps(specimens.export(controls, [hostile("one"), hostile("two")], people, hostile("task")))
    file = Path(f"{hostile('file').replace('/', '')}.json")
    file.write_text(re.sub(r'(?<="from_name": )"(\w+)"', lambda name: json.dumps(hostile(name[1])), export))

    check_terminal(labelproof("agree", file, "--html", "page.html", "--csv", "report.csv"), "file", "ana", *controls)
    check_terminal(labelproof("edits", file), "file", "ana", *controls)
    check_page(Path("page.html").read_text(), "file", "ana", "one", "task", *controls)
    check_page(html.panel(build_report(read_files(file))), "ana", "one", "task", *controls)
    check_spreadsheet(Path("report.csv").read_text(), "ana", "one", "task", *controls)
    outputs = ["--out", "labels.csv", "--confusions", "confusions.csv"]
    check_terminal(labelproof("consensus", file, "--control", hostile("topic"), *outputs))
    check_spreadsheet(Path("labels.csv").read_text() + Path("confusions.csv").read_text(), "one", "ana")


def test_a_refusal_that_quotes_a_file(labelproof):
    Path("scans.json").write_text(json.dumps({hostile("scan"): {"width": 0, "height": 0, "annotators": {}}}))
    ran = labelproof("agree", "scans.json")
    assert (ran.status, "=scan" in ran.err, re.search("[\x1b\x9b]", ran.err)) == (2, True, None)


def test_the_dashboard_and_the_commands_on_a_project(labelproof, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELPROOF_ENCODER", "ngrams")
    one, two, name = (hostile(word, escape="") for word in ("one", "two", "q"))  # XML can't hold an escape
    choices = "".join(f"<Choice value={quoteattr(label)} hint={quoteattr(label)}/>" for label in (one, two))
    config = (
        f'<View><Text name="t" value="$text"/><Choices name={quoteattr(name)} toName="t">{choices}</Choices></View>'
    )
    dashboard = Dashboard(tmp_path / "labelproof")
    stored = dashboard.stored = StoredProject(tmp_path / "labelproof", config, unclear_label=hostile("unclear"))
    project = structs.replace(stored.project, title=hostile("title"), expert_instruction=hostile("rule"))
    state = load_project(stored.engine, 1).state
    save_state(stored.engine, 1, structs.replace(state, project=project, failure=hostile("fault")))
    record_version(stored.engine, project, 0)
    save_report(stored.engine, 1, ReportState(names={1: hostile("ana"), 2: hostile("ben")}))
    for place in range(30):
        label, other = (one, two) if place % 2 else (two, one)
        votes = [(1, label), (2, label)] if place % 5 else [(1, label), (2, other), (REVIEWER, label)]
        stored.put(
            stored.task(votes, text=hostile(f"task {place}"), lane="audit", suggested=one),
            stored.task([(1 + place % 2, label)], text=hostile(f"mail {place}"), lane="uncertain", suggested=one),
        )

    check_terminal(labelproof("status", "--project", 1), "title", "ana", "fault")
    check_terminal(labelproof("gold", "--project", 1), "ana")
    for command in (["errors"], ["cost"], ["drift"], ["guidelines"], ["set"], ["export", "--out", "labels.csv"]):
        check_terminal(labelproof(*command, "--project", 1))
    check_spreadsheet(Path("labels.csv").read_text(), "task", "one")
    check_spreadsheet(dashboard.read("projects/1/export"), "task", "one")
    dashboard.prepare()
    check_page(dashboard.read(), "title", "ana", "one", "task 0", "unclear", "rule", "fault")
    check_page(dashboard.read(""), "title")
    check_page(dashboard.submit("publish", text=hostile("draft"), based_on="-1"), "draft")
