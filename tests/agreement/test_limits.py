"""Small files that would unfold to gigabytes are refused by a process that may use less than one."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest

from agreement.files import read_files
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError
from ls_bridge.markup import visible_text
from ls_bridge.regions import same_place
from tests.agreement import specimens

TABLE = specimens.TABLES[0]
CAPPED = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves memory
resource.setrlimit(resource.RLIMIT_AS, (900 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120,) * 2)
from agreement.files import read_files
from agreement.report import build_report
from ls_bridge.errors import InputError
for file, options in json.load(sys.stdin):
    try:
        print(build_report(read_files(file, **options)).summary)
    except InputError as error:
        print(str(error)[:300])
"""


def entities(definition):
    return f'<!DOCTYPE View [{definition}]><View><Text name="t" value="&e9;"/></View>'


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))


def coco_with(segmentation, copies):
    coco = specimens.coco("polygon")
    return coco | {"annotations": [coco["annotations"][0] | {"segmentation": segmentation}] * copies}


def tall_brush():
    export = specimens.export(["mask"])
    item = export[0]["annotations"][0]["result"][0]
    item |= {"original_width": 1, "original_height": 2**26, "value": {"rle": specimens.brush([(2**14, 1)] * 2**12)}}
    return export


def workbook_with_a_far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "item", "x"
    book.save("far.xlsx")
    return "far.xlsx"


def workbook_that_unpacks_large():
    with ZipFile("packed.xlsx", "w") as book:
        book.writestr("xl/sharedStrings.xml", "")
        book.infolist()[0].file_size = 2**31
    return "packed.xlsx"


def sparse_file(name, gigabytes):
    with Path(name).open("wb") as file:
        file.truncate(gigabytes * 2**30 + 1)
    return name


def yolo_with(saved, classes):
    for name, text in (specimens.YOLO | {"data.yaml": classes}).items():
        Path("yolo", name).parent.mkdir(parents=True, exist_ok=True)
        saved(f"yolo/{name}", text)
    return "yolo"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_limit_gives_its_refusal_under_a_memory_cap(saved):
    chance = random.Random(0)
    aliases = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level},' * 9}]\n" for level in range(12))
    questions = "item,annotator,label,control\n" + "".join(f"1,ana,a,q{number}\n" for number in range(2001))
    controls = [{"from_name": f"q{number}", "value": {}} for number in range(2001)]
    cases = [
        ("Alpha", saved("sound.csv", TABLE), {"scale": "masi"}),
        ("more than 1 GB", sparse_file("large.csv", 1), {}),
        ("more than 4 GB", sparse_file("large.json", 4), {}),
        ("more than 1 GB", saved("packed.csv.gz", gzip.compress(bytes(2**22)) * 257), {}),
        ("more than 1 GB", workbook_that_unpacks_large(), {}),
        ("max 100000000", workbook_with_a_far_cell(), {}),
        ("100,000 columns", saved("wide.csv", "," * 100_000 + TABLE), {}),
        ("100,000,000 cells", saved("ragged.csv", "item,annotator,label" + "," * 1500 + "\n1,a,b" * 70_000), {}),
        ("100,000,000 cells", saved("keys.json", [{f"key {number}": 1} for number in range(30_000)]), {}),
        ("limit is 2,000", saved("questions.csv", questions), {}),
        ("limit is 2,000", saved("controls.json", [{"data": {}, "annotations": [{"result": controls}]}]), {}),
        ("nested", saved("deep.json", "[" * 100_000 + "]" * 100_000), {}),
        ("100 levels", saved("path.csv", f"{TABLE}4,ana,{'a/' * 50_000}\n"), {"scale": "tree"}),
        ("not valid XML", "sound.csv", {"config": saved("laughs.xml", entities(LAUGHS))}),
        ("100 deep", "sound.csv", {"config": saved("deep.xml", "<View>" * 30_000 + "</View>" * 30_000)}),
        ("does not list the classes", yolo_with(saved, f"a0: &a0 x\n{aliases}names: [*a12]"), {}),
        ("50,000,000", saved("runs.json", coco_with({"size": [250_000] * 2, "counts": [0, 250_000**2]}, 201)), {}),
        ("50,000,000", saved("brush.json", tall_brush()), {}),
        ("10,000 times", saved("scribble.json", coco_with([[chance.random() for _ in range(10_000)]], 1)), {}),
        ("needs numbers", saved("digits.csv", f"{TABLE}4,ana,-{'1' * 300_000}x\n"), {"scale": "interval"}),
    ]
    orders = json.dumps([case[1:] for case in cases])
    done = subprocess.run([sys.executable, "-c", CAPPED], input=orders, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for (expected, file, _), said in zip(cases, done.stdout.splitlines(), strict=True):
        assert expected.lower() in said.lower(), file


def test_a_machine_that_runs_out_of_memory_gets_a_message(labelproof, saved, monkeypatch):
    monkeypatch.setattr("agreement.files.reader.parse_file", lambda *_, **__: bytes(2**60))
    done = labelproof("agree", saved("sound.csv", TABLE))
    assert (done.status, done.out) == (2, "")
    assert "not enough memory" in done.err


@pytest.mark.parametrize("definition", ['<!ENTITY e9 "ha">', '<!ENTITY e9 SYSTEM "own-file.txt">'])
def test_a_config_expands_no_entity(definition, saved):
    saved("own-file.txt", "private")
    with pytest.raises(InputError, match="DTDForbidden"):
        parse_config(entities(definition))


def test_a_long_outline_that_crosses_itself_once_is_mended(saved):
    side = [step / 1000 for step in range(1000)]
    bow_tie = [number for x in side for number in (8 * x, 6 * x)] + [8, 6, 8, 0, 0, 6]
    shapes = read_files(saved("tie.json", coco_with([bow_tie], 1))).drawings[0].regions.shapes
    assert (shapes.mended, shapes.area[0]) == (1, pytest.approx(0.5))


def test_yolo_classes_that_yaml_would_take_for_truth_values_keep_their_names(saved):
    assert set(read_files(yolo_with(saved, "names: [no, null]")).drawings[0].regions.labels) == {"no", "null"}


def test_a_cell_of_endless_brackets_is_a_label_and_an_endless_id_is_refused(saved):
    flat = specimens.TABLES[-1]
    assert (
        "[" * 100_000
        in read_files(saved("a.csv", flat.replace("one,a", "one," + "[" * 100_000))).questions[0].answers.labels
    )
    with pytest.raises(InputError, match="task's id"):
        read_files(saved("b.csv", flat.replace("\n2,", f"\n{'9' * 5000},")))


def test_endlessly_nested_lists_are_no_place():
    one, other = 1, 2
    for _ in range(5000):
        one, other = [one], [other]
    assert not same_place({"start": one}, {"start": other})


def test_a_character_reference_of_endless_digits_is_no_character():
    assert visible_text(f"<p>a&#{'9' * 5000};b</p>") == "a\ufffdb"


def test_an_image_too_small_to_divide_by_is_refused_and_a_stray_bbox_is_passed_on(saved, labelproof):
    scans = specimens.lidc()
    scans["x"]["width"] = 1e-320
    assert "needs a width" in labelproof("agree", saved("lidc.json", scans)).err
    coco = specimens.coco("polygon")
    coco["annotations"] = [row | {"bbox": [1]} for row in coco["annotations"]]
    assert labelproof("consensus", saved("coco.json", coco), "--out", "fused.json").status == 0
