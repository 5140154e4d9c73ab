"""Tables as people save them. Unless a test says otherwise, the answers are AABB and ABBB: kappa 1/2, alpha 8/15."""

import csv
import gzip

import openpyxl
import pytest

from agreement.files import read_files

LONG = "item,annotator,label\n1,ana,cat\n2,ana,cat\n3,ana,dog\n4,ana,dog\n1,ben,cat\n2,ben,dog\n3,ben,dog\n4,ben,dog\n"
WIDE = "item,ana,ben\n1,cat,cat\n2,cat,dog\n3,dog,dog\n4,dog,dog\n"
LENGTHS = "item,ana,ben\n" + "".join(f"{item},{item}.25,{item}.5\n" for item in range(20))


def is_the_usual(control):
    kappa, alpha = (control["estimates"][name] for name in ("cohen_kappa", "krippendorff_alpha"))
    return (kappa["value"], kappa["n"], alpha["value"], control["annotators"]) == pytest.approx((1 / 2, 4, 8 / 15, 2))


def each_line(text, change):
    return "".join(f"{change(line)}\n" for line in text.splitlines())


SAVED = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "Excel's hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows lines": lambda text: text.replace("\n", "\r\n"),
    "old Mac lines": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Pilot round, March\n\n" + text,
    "padded title": lambda text: "Pilot round,,\nExported:,2026-03-02,\n,,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "empty columns": lambda text: each_line(text, lambda line: f",{line},,"),
    "capitals": str.upper,
    "a label typed otherwise": lambda text: text.replace("dog", " Dog ", 1),
    "a full stop": lambda text: text.replace("dog", "dog.", 1),
    "a row of totals": lambda text: text + "Total,4,4\n",
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: each_line(text, lambda line: '"' + line.replace(",", '","') + '"'),
    "an id turned float": lambda text: text.replace("\n1,", "\n1.0,", 1),
    "zero and NA": lambda text: text.replace("cat", "0", 1).replace("cat", '"0"').replace("dog", "NA"),
    "None and null": lambda text: text.replace("cat", "None").replace("dog", "null"),
    "joined end to end": lambda text: text + text,
    "a footer": lambda text: text + "\nExported by the team\n",
}


@pytest.mark.parametrize("table", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("change", SAVED.values(), ids=SAVED)
def test_however_it_is_saved_the_figures_are_the_same(agree, saved, table, change):
    assert is_the_usual(agree(saved("labels.csv", change(table)))["label"])


@pytest.mark.parametrize(
    "table",
    [
        LONG.replace("item,annotator,label", "Task ID,worker_id,Answer"),
        LONG.replace("item,annotator,label", "essay,Rater,score"),
        LONG.replace("label", "species"),
        each_line(LONG, lambda line: ",".join(line.split(",")[::-1])),
        each_line(LONG, lambda line: line + (",comment" if "item" in line else ',"so, so"')),
        "id,text,annotator,label\n" + "".join(f"{row},{line}\n" for row, line in enumerate(LONG.splitlines()[1:])),
        WIDE.replace("item", ""),
        WIDE.replace("item", "Aufsatz"),
        WIDE.replace("ana,ben", "expert,student"),
        WIDE.replace("ana,ben", "Annotator 1,Annotator 2"),
        WIDE.replace("item,ana,ben", "essay,1,2").replace("cat", "1").replace("dog", "2").replace("essay", "id"),
        WIDE + "5,cat,\n6,,dog\n7,cat\n",
        "ana,ben\ncat,cat\ncat,dog\ndog,dog\ndog,dog\n",
        "id,text,ana,ben,mood\n1,a,cat,cat,x\n2,b,cat,dog,x\n3,c,dog,dog,y\n4,d,dog,dog,\n",
        "coder,u1,u2,u3,u4\nana,cat,cat,dog,dog\nben,cat,dog,dog,dog\n",
    ],
)
def test_columns_are_found_under_their_usual_names(agree, saved, table):
    (control,) = agree(saved("labels.csv", table)).values()
    assert is_the_usual(control)


def test_a_list_that_json_wrote_holds_the_same_emoji_as_a_typed_one(saved):
    table = 'item\tana\tben\n1\t["\\ud83d\\ude4f"]\t["🙏"]\n'
    assert read_files(saved("a.tsv", table)).questions[0].answers.labels == [frozenset("🙏")]


def test_gzip_json_rows_and_a_file_for_each_annotator(agree, saved):
    records = list(csv.DictReader(LONG.splitlines()))
    assert is_the_usual(agree(saved("labels.tsv.gz", gzip.compress(LONG.replace(",", "\t").encode())))["label"])
    assert is_the_usual(agree(saved("labels.json", records))["label"])
    assert is_the_usual(agree(saved("labels.jsonl", "\n".join(map(str, records)).replace("'", '"')))["label"])
    ana = saved("ana.csv", "id,predicted,label\n1,cat,cat\n2,dog,cat\n3,dog,dog\n4,cat,dog\n")
    ben = saved("ben.csv", "ID;Label\n4;dog\n3;dog\n2;dog\n1;cat\n")
    control = agree(ana, ben)["label"]
    assert is_the_usual(control)
    assert (control["pairs"][0]["first"], control["pairs"][0]["second"]) == ("ana", "ben")


@pytest.mark.parametrize(
    "sheets",
    [
        {
            "Read me": [["Ask the lead."]],
            "Labels": [["Pilot"], [], ["item", "ana", "ben"], [1, 0, "0"], [2, 0, 1], [3, 1, 1.0], [4, 1, 1]],
        },
        {
            "ana": [["item", "label"], [1, "cat"], [2, "cat"], [3, "dog"], [4, "dog"]],
            "ben": [["item", "label"], [1, "cat"], [2, "dog"], [3, "dog"], [4, "dog"]],
        },
    ],
)
def test_workbooks(agree, sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("labels.xlsx")
    assert is_the_usual(agree("labels.xlsx")["label"])


def test_repeats_are_counted_and_the_last_one_stands(agree, saved):
    control = agree(saved("labels.csv", LONG.replace("\n", "\n2,ben,cat\n", 1) + LONG))["label"]
    assert is_the_usual(control)
    assert control["repeats"] == 9


def test_two_questions_are_never_mixed(agree, saved):
    rows = LONG.splitlines()[1:]
    stacked = [f"{row},kind" for row in rows] + [f"{row[:-3]}{row[0]},size" for row in rows]
    beside = [f"{row},{row[0]}" for row in rows]
    for header, lines in (("item,annotator,label,control", stacked), ("item,annotator,kind,size", beside)):
        controls = agree(saved("labels.csv", "\n".join([header, *lines])))
        assert is_the_usual(controls["kind"])
        assert controls["size"]["estimates"]["cohen_kappa"]["value"] == 1


def test_grades_keep_their_distance_as_numbers_words_or_a_config(agree, saved):
    # Linear weights by hand: observed 5/4, by chance 15/8.
    words = "item,ana,ben\n1,a,b\n2,b,a\n3,e,e\n4,e,b\n"
    choices = "".join(f'<Choice value="{grade}"/>' for grade in "abcde")
    config = saved(
        "config.xml", f'<View><Text name="t" value="$t"/><Choices name="c" toName="t">{choices}</Choices></View>'
    )
    for arguments in (
        [saved("stars.csv", "item,ana,ben\n1,1,2\n2,2,1\n3,5,5.0\n4,5,2\n"), "--scale", "ordinal"],
        [saved("halves.csv", "item;ana;ben\n1;0,5;1\n2;1;0,5\n3;2,5;2,5\n4;2,5;1\n"), "--scale", "interval"],
        [saved("words.csv", words), "--order", "a, b, c, d, e"],
        ["words.csv", "--scale", "ordinal", "--config", config],
    ):
        assert agree(*arguments)["label"]["estimates"]["weighted_kappa"]["value"] == pytest.approx(1 / 3)


def test_measurements_and_lists_get_their_own_scale(agree, saved):
    assert agree(saved("lengths.csv", LENGTHS))["label"]["estimates"]["krippendorff_alpha"]["value"] > 0.99
    lists = agree(saved("lists.csv", "item;ana;ben\n1;['a', 'b'];['b', 'a']\n2;['c'];['c']\n"))["label"]
    split = agree(saved("split.csv", "item,ana,ben\n1,a|b,b|a\n2,c,c\n"), "--scale", "jaccard")["label"]
    assert lists["scale"] == "masi"
    assert lists["estimates"]["raw_agreement"]["value"] == split["estimates"]["raw_agreement"]["value"] == 1


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "", [], "empty"),
        ("a.csv", "item,annotator,label\n", [], "no rows"),
        ("a.csv", LONG.replace("cat", "café").encode("cp1252"), [], "Line 2 is not UTF-8"),
        ("a.csv", LONG.encode("utf-16"), [], "not UTF-8"),
        ("a.csv", LONG.partition("\n")[2], [], "header"),
        ("a.csv", WIDE.partition("\n")[2], [], "first row holds labels"),
        ("a.csv", LONG.replace("annotator", "Prüferin"), [], "no column is named as the annotator"),
        ("a.csv", LONG.replace("3,ana", "3,"), [], "Row 4 has a label but nothing under 'annotator'"),
        ("a.csv", LONG.replace("3,ana,dog", "3,ana,dog,big"), [], "Row 4 has more cells"),
        ("a.csv", LONG.replace("3,ana,dog", '3,ana,"dog'), [], "quotation mark"),
        ("a.csv", WIDE.replace("ben", "ana"), [], "Two columns are named 'ana'"),
        ("a.csv", WIDE, ["--scale", "ordinal"], "--order"),
        ("a.csv", "item;ana;ben\n1;1,200;1,200\n2;5;7\n", ["--scale", "interval"], "decimals or thousands"),
        ("a.csv", LENGTHS.replace(",7.25", ",n/a"), [], "'n/a' stands among measurements"),
        ("a.csv", WIDE, ["--control", "size"], "no control 'size'"),
        ("a.csv", WIDE, ["--csv", "a.csv"], "overwritten"),
        ("a.csv", WIDE, ["--html", "no/such/folder.html"], "can't be written"),
        ("a.csv", WIDE, ["absent.csv"], "absent.csv: It can't be read"),
        ("a.csv", WIDE, ["--post"], "need --project"),
        ("a.csv.gz", gzip.compress(LONG.encode(), mtime=0)[:-12], [], "can't be read"),
        ("a.xlsx", LONG, [], "not a workbook"),
        ("a.json", '[{"id": 1, "data"', [], "not valid JSON"),
        ("a.json", "[1, 2]", [], "not a list of tasks"),
    ],
)
def test_what_cannot_be_read_gets_one_message(labelproof, saved, name, content, options, message):
    ran = labelproof("agree", saved(name, content), *options, "--json")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
