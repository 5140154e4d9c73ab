"""However a file is damaged, it gets a result or a message, and never a traceback.

`--hypothesis-profile fuzz` tries many more cases, new ones each time.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import get_args

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backend.cli.agree import ScaleName, agree
from backend.cli.consensus import consensus
from backend.cli.edits import edits
from backend.files.texts import read_file, read_items
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError
from ls_bridge.markup import visible_text
from ls_bridge.regions import region
from ls_bridge.results import answer, is_visible
from tests.agreement import specimens
from tests.agreement.specimens import CONFIG, CONTROLS, damaged_json, damaged_text

# Each case overwrites the files of the last, so one folder serves them all.
cheap = settings(suppress_health_check=list(HealthCheck))
costly = settings(cheap, max_examples=cheap.max_examples // 4)
controls = st.sampled_from(CONTROLS)
GEOMETRIES = ["box", "polygon", "runs", "packed", "keypoints"]


def save(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogatepass"))
    return path


def report_on(*files, **options):
    with suppress(InputError):
        agree(list(files), json=True, html=Path("report.html"), csv=Path("report.csv"), **options)
        return True


def settle(*files, **options):
    with suppress(InputError):
        consensus(list(files), Path("consensus.json"), **options)


def test_the_specimens_are_read_whole_before_they_are_damaged(capsys):
    for name, text in specimens.YOLO.items():
        save(f"yolo/{name}", text)
    documents = [specimens.export(CONTROLS), specimens.flat_export("box"), specimens.lidc()]
    documents += map(specimens.coco, GEOMETRIES)
    files = [save(f"{number}.json", json.dumps(document)) for number, document in enumerate(documents)]
    files += [save(f"{number}.csv", table) for number, table in enumerate(specimens.TABLES)]
    assert all(map(report_on, [*files, Path("yolo")]))
    reports = [json.loads(line)["controls"] for line in capsys.readouterr().out.splitlines()]
    assert {control["name"] for control in reports[0]} == set(CONTROLS)
    assert all(report and all(control["items"] for control in report) for report in reports)


@costly
@given(controls.flatmap(lambda control: damaged_json(specimens.export([control]))), st.booleans(), st.booleans())
def test_exports(text, has_config, is_joined):
    files = [save("export.json", text), *[save("other.json", json.dumps(specimens.export(["topic"])))] * is_joined]
    config = save("config.xml", CONFIG) if has_config else None
    report_on(*files, config=config)
    settle(*files, config=config)


@costly
@given(st.lists(controls, min_size=1, max_size=2).map(specimens.export).flatmap(damaged_json), st.booleans())
def test_edits(text, has_config):
    with suppress(InputError):
        edits([save("export.json", text)], save("config.xml", CONFIG) if has_config else None, as_json=has_config)


@costly
@given(controls.map(specimens.flat_export).flatmap(damaged_json), st.booleans())
def test_flat_exports(text, has_config):
    report_on(save("export.json", text), config=save("config.xml", CONFIG) if has_config else None)


@costly
@given(st.sampled_from(specimens.TABLES).flatmap(damaged_text), st.none() | st.sampled_from(get_args(ScaleName)))
def test_tables(text, scale):
    report_on(save("table.csv", text), scale=scale)
    settle(Path("table.csv"))


@costly
@given(st.sampled_from(GEOMETRIES).map(specimens.coco).flatmap(damaged_json))
def test_coco(text):
    report_on(save("coco.json", text))
    settle(Path("coco.json"))


@costly
@given(damaged_json(specimens.lidc()))
def test_lidc(text):
    report_on(save("lidc.json", text))


@costly
@given(st.data(), st.sampled_from(list(specimens.YOLO)))
def test_yolo(data, victim):
    for name, text in specimens.YOLO.items():
        save(f"yolo/{name}", data.draw(damaged_text(text)) if name == victim else text)
    report_on(Path("yolo"))


@cheap
@given(
    st.tuples(st.sampled_from([".csv", ".txt"]), damaged_text('id,text,label\n1,"One, two",a\n2,Three,b\n3,Four,\n'))
    | st.tuples(st.just(".json"), damaged_json([{"data": {"text": "One"}}, {"data": {"text": 2}, "id": 1}]))
    | st.tuples(st.just(".jsonl"), damaged_text('{"text": "One", "label": "a"}\n{"text": "Two", "label": "b"}\n'))
)
def test_texts(file):
    path = save(f"texts{file[0]}", file[1])
    with suppress(InputError):
        assert all(row.text for row in read_file(path).rows)
    with suppress(InputError):
        assert any(item.text for item in read_items(path, ["text"]))


@cheap
@given(damaged_text(CONFIG), damaged_json(specimens.result(CONTROLS, "a", 0)))
def test_configs_and_results(xml, result):
    items = [item for item in json.loads(result) if isinstance(item, dict)]
    try:
        config = parse_config(xml.encode(errors="replace").decode())
    except InputError:
        config = parse_config(CONFIG)
    for control in config.controls:
        hash(answer(items, control))
        assert is_visible(control, items) or control.conditions


@cheap
@given(st.integers(0, 18), st.binary(max_size=4), st.integers(0, 2))
def test_a_brush_mask_is_unread_or_lies_in_order_inside_its_image(start, new, cut):
    packed = specimens.brush([(10, 0), (20, 1), (18, 0)])
    packed[start : start + cut] = new
    found = region({"value": {"rle": packed}}, (8, 6))
    edges = list(found.numbers[2:]) if found else []
    assert edges == sorted(set(edges))
    assert len(edges) % 2 == 0
    assert all(0 <= edge <= 48 for edge in edges)


@cheap
@given(damaged_text("<style>p {}</style><p title='x'>Fish &amp; &#99;hips<!-- no --><br/>1 < 2</p><td>&#x41;</td>"))
def test_markup_gives_lines_with_no_spare_space(markup):
    assert all(line == " ".join(line.split()) != "" for line in visible_text(markup).splitlines())
