import gzip
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from active_learning.classifier import fit
from active_learning.encoders import NgramEncoder
from active_learning.features import unpack
from active_learning.rules import child
from active_learning.rules.child import simplified
from active_learning.rules.definitions import TextRule
from active_learning.rules.label_model import probable_labels
from active_learning.rules.report import build_report
from active_learning.rules.voting import Votes, Voting
from active_learning.text import describe
from backend.files.texts import read_file
from backend.workflow.final_labels import Source
from ls_bridge.config import Choice
from ls_bridge.errors import InputError
from tests.active_learning.commands import mirror_project, report, run, write, written_rows

CHOICES = (Choice("ham", "ham"), Choice("spam", "spam"))
PHRASES = st.text("aB1_ '+無\uff57\u0301", max_size=6)
RULES = """
[[defaults.rules]]
name = "offer"
label = "Spam"
keywords = ["win", "free"]
[[defaults.rules]]
name = "link"
label = "spam"
pattern = 'https?://'
[[defaults.rules]]
name = "song"
label = "ham"
keywords = ["song"]
"""
TEXTS = "id,text,label\na,Win at http://x,spam\nb,free song,ham\nc,=nice song,ham\nd,Darwin,ham\ne,win now,\n"


def votes_of(matrix, labels=2):
    text, rule = np.nonzero(matrix >= 0)
    names = [str(number) for number in range(max(labels, matrix.shape[1]))]
    return Votes(range(len(matrix)), names[: matrix.shape[1]], names[:labels], text, rule, matrix[text, rule])


def simulated(accuracies, labels=3, texts=6000):
    """For each label and accuracy, a rule that votes only that label, on a fifth of the texts."""
    rng = np.random.default_rng(0)
    truth = rng.integers(labels, size=texts)
    columns = [
        np.where(
            rng.random(texts) < 0.2 * labels * np.where(truth == label, right, (1 - right) / (labels - 1)), label, -1
        )
        for label in range(labels)
        for right in accuracies
    ]
    return np.array(columns).T, truth


def majority_accuracy(matrix, truth):
    """On texts with a vote, with ties broken at random."""
    counts = np.array([(matrix == label).sum(axis=1) for label in range(truth.max() + 1)]).T
    top = counts == counts.max(axis=1, keepdims=True)
    return (top[np.arange(len(truth)), truth] / top.sum(axis=1))[counts.any(axis=1)].mean()


def accuracy(found, truth):
    assert np.array_equal(found.likeliest, found.probabilities.argmax(axis=1))
    return (found.likeliest == truth[found.places]).mean()


def cast(voting, texts):
    with voting:
        voting.add(dict(enumerate(texts)))
        voting.work()
        votes = voting.votes()
    return [
        (text, votes.rules[rule], votes.labels[label])
        for text, rule, label in zip(votes.text, votes.rule, votes.label, strict=True)
    ]


def test_overlaps_alone_tell_good_rules_from_bad_ones():
    matrix, truth = simulated([0.95, 0.95, 0.4, 0.4])
    found = probable_labels(votes_of(matrix, 3))
    estimates = found.accuracy.reshape(3, 4)
    assert estimates[:, :2].min() > estimates[:, 2:].max()
    assert accuracy(found, truth) > majority_accuracy(matrix, truth) + 0.02
    assert found.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_peoples_labels_correct_a_rule_that_nothing_contradicts():
    votes = votes_of(np.array([[1, -1]] * 100 + [[-1, 0]] * 100 + [[-1, -1]] * 300))
    assert probable_labels(votes).probabilities[0, 1] > 0.7
    found = probable_labels(votes, dict.fromkeys(range(50, 100), 0))
    assert found.accuracy[0] < 0.2
    assert found.probabilities[0, 1] < 0.55


def test_a_copy_of_a_rule_adds_no_confidence():
    matrix, _ = simulated([0.9, 0.7], texts=300)
    once, twice = (probable_labels(votes_of(votes, 3)) for votes in (matrix, np.hstack([matrix, matrix[:, :1]])))
    assert twice.probabilities == pytest.approx(once.probabilities, abs=1e-5)


def test_accuracy_is_not_measured_on_the_labels_that_set_the_weights():
    # Each text has two opposed rules of its own, so its label could only be learnt from itself.
    matrix = np.full((40, 80), -1)
    matrix[np.arange(40), np.arange(40)], matrix[np.arange(40), 40 + np.arange(40)] = 0, 1
    votes, answers = votes_of(matrix), {text: text % 2 for text in range(40)}
    found = probable_labels(votes, answers)
    assert accuracy(found, np.arange(40) % 2) == 1
    assert build_report(votes, found, answers).accuracy.value <= 0.5


@pytest.mark.parametrize("name", ["weak-youtube", "weak-trec"])
def test_the_label_model_beats_majority_vote_on_published_rules(shared, name):
    with gzip.open(shared / "data" / name / "data.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    matrix, truth = np.array([row["weak_labels"] for row in rows]), np.array([row["label"] for row in rows])
    assert accuracy(probable_labels(votes_of(matrix, truth.max() + 1)), truth) > majority_accuracy(matrix, truth) + 0.02


def test_the_classifier_learns_from_rules_what_they_do_not_say():
    rules = [TextRule(label="spam", keywords=("win",)), TextRule(label="ham", keywords=("song",))]
    texts = ["win a cash prize", "win cash today", "this song has a lovely chorus", "lovely song"]
    with Voting(rules, None, CHOICES) as voting:
        voting.add(dict(enumerate(texts)))
        voting.work()
        found = probable_labels(voting.votes())
    names, voted, new = (
        unpack(describe(NgramEncoder(), part)) for part in (["0", "1"], texts, ["lovely chorus", "cash prize"])
    )
    assert fit(names, weak=found.examples(voted)).probabilities(new).argmax(axis=1).tolist() == [0, 1]


def test_keywords_match_whole_words_however_they_are_typed():
    rule = TextRule(label="spam", keywords=("win", "don't miss", "$5", "無料"))
    hits = ["WIN!", "Don\u2019t\n miss it", "only$5", "今なら無料です", "\uff57in", "これはwinです"]
    found = cast(Voting([rule], None, CHOICES), [*hits, "Darwin", "wine", "$50"])
    assert [text for text, _, _ in found] == list(range(len(hits)))


@given(st.lists(PHRASES.filter(simplified), min_size=1, max_size=3), st.lists(PHRASES, max_size=20))
def test_the_index_of_words_hides_no_keyword(keywords, texts):
    texts += [text + keyword + text for text in texts for keyword in keywords]
    found = child._text_rule(None, "spam", keywords, "")(child._Batch(texts)).get("spam", [])
    patterns = [child.keyword_pattern(simplified(keyword)) for keyword in keywords]
    assert found == [at for at, text in enumerate(texts) if any(one.search(simplified(text)) for one in patterns)]


def test_functions_of_a_file_are_rules_and_may_print():
    write("words.py", "LOUD = '!'")
    write(
        "mine.py",
        "from os.path import join\nfrom words import LOUD\nprint('loading')\n"
        "def _count(text): return text.count(LOUD)\n"
        "def loud(text):\n    print(text)\n    return {0: 'HAM', 1: None}.get(_count(text), 'spam')\n",
    )
    found = cast(Voting([], Path("mine.py"), CHOICES), ["calm", "hm!", "wow!!"])
    assert found == [(0, "loud", "ham"), (2, "loud", "spam")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def bad(text):\n    return 1 / 0", r"'bad' raised ZeroDivisionError .* at line 2 on the text 'aaa"),
        ("def bad(text): raise SystemExit", "'bad' raised SystemExit"),
        ("import os\ndef bad(text): os._exit(7)", "'bad' ended its process, with status 7"),
        ("def bad(text): return 'spma'", "'bad' gives 'spma', which is not a label. The labels are 'ham' and 'spam'"),
        ("def bad(text): return -1", "return None"),
        ("def bad(text): return 'x' in text", "'bad' returned False"),
        ("def bad(text:", "mine.py can't be loaded: SyntaxError"),
        ("LIMIT = 3", "defines no rule"),
    ],
)
def test_a_faulty_function_is_named(source, message):
    write("mine.py", source)
    with pytest.raises(InputError, match=message):
        cast(Voting([], Path("mine.py"), CHOICES), ["aaa"])


def test_a_pattern_that_hangs_is_named_and_never_holds_the_caller():
    with Voting([TextRule(label="spam", pattern="(a+)+$")], None, CHOICES, patience=0.5) as voting:
        voting.add({1: "a" * 60 + "!"})
        for _ in range(2):
            with pytest.raises(InputError, match=r"'\(a\+\)\+\$' took more than 0.5 seconds"):
                voting.work()


def test_a_growing_pool_is_voted_on_in_steps_and_each_text_once():
    write(
        "mine.py",
        "import os, time\ndef slow(text):\n    while not os.path.exists('go'): time.sleep(0.01)\n"
        "    with open('seen', 'a') as file: file.write(text)\n    return 'spam'",
    )
    with Voting([], Path("mine.py"), CHOICES, patience=300) as voting:
        voting.add({70: "a"})
        assert voting.work(0)
        assert probable_labels(voting.votes()).keys == []
        write("go", "")
        voting.add({70: "a", 50: "b"})
        while voting.work(0.05):
            pass
        assert probable_labels(voting.votes()).keys == [70, 50]
    assert Path("seen").read_text() == "ab"


def test_the_command_counts_as_one_would_by_hand():
    write("labelproof.toml", RULES)
    write("texts.csv", TEXTS)
    found = report("rules", "texts.csv", "--out", "out.csv")
    figures = [
        (rule["name"], rule["coverage"], rule["overlap"], rule["conflict"], rule["accuracy"]["value"])
        for rule in found["rules"]
    ]
    assert figures == [("offer", 0.6, 0.4, 0.2, 0.5), ("link", 0.2, 0.2, 0, 1), ("song", 0.4, 0.2, 0.2, 1)]
    assert (found["texts"], found["covered"], found["conflicting"], found["accuracy"]["n"]) == (5, 4, 1, 3)
    rows = written_rows()
    assert [(row["item"], row["label"]) for row in rows] == list(
        zip("abcde", ["spam", "ham", "ham", "", "spam"], strict=True)
    )
    assert rows[2]["text"] == "'=nice song"
    assert all(row.label is None for row in read_file(Path("out.csv")).rows)  # never taken for people's


def test_the_command_says_what_to_do():
    write("labelproof.toml", RULES)
    write("texts.csv", "text,label\n" + "free\x1b[2J,ham\n" * 20 + "hello,other\n" * 30)
    shown = run("rules", "texts.csv")
    for advice in ("offer: It is right on 0% of 20", "link: It matches no text", "'Spam', which no person has chosen"):
        assert advice in shown


def test_a_projects_audit_tasks_are_left_out_with_their_copies():
    write("labelproof.toml", "[defaults]\naudit_share = 0\n" + RULES)
    mirror_project(
        [("win big", "ss", True), ("Win  big", "s", False), ("free song", "hs", False), ("win now", "", False)]
    )
    found = report("rules", "--project", 1, "--out", "out.csv")
    assert [(rule["accuracy"]["value"], rule["accuracy"]["n"]) for rule in found["rules"]] == [
        (0, 1),
        (None, 0),
        (1, 1),
    ]
    assert [(row["item"], row["label"]) for row in written_rows()] == [("3", "h"), ("4", "s")]


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("", [], r"\[\[defaults.rules\]\]"),
        ("[[rules]]\nlabel = 'a'\npattern = 'a'", [], "belongs under"),
        ("[[defaults.rules]]\nlabel = 'a'", [], "needs keywords or a pattern"),
        ("[[defaults.rules]]\nlabel = 'a'\npattern = '(a'", [], "not valid: missing"),
        ('[[defaults.rules]]\nlabel = "a"\npattern = "\\ba"', [], "single quotes"),
        ('[[defaults.rules]]\nlabel = "a"\npattern = "\\d"', [], "single quotes"),
        ("[defaults]\nrules_file = 'absent.py'", [], "absent.py does not exist"),
        (RULES.replace('"Spam"', '"Spma"'), ["--labels", "ham,spam"], "'offer' gives 'Spma'"),
        (RULES, ["--labels", "ham,other"], "holds 'spam'"),
        (RULES, ["--text-column", "mail"], "no column named 'mail'"),
        (RULES, ["--out", "texts.csv"], "overwritten"),
        (RULES, ["--project", 1], "either a file or"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    write("labelproof.toml", settings)
    write("texts.csv", TEXTS)
    with pytest.raises(InputError, match=message):
        run("rules", "texts.csv", *arguments)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffText\r\n"one, two"\r\n\r\nthree; four\r\n'),
        ("a.csv", "text\none, two\nthree; four\n"),
        ("a.csv", 'Mails\n\nMessage;Score\none, two;3\n"three; four";4\n;\n'),
        ("a.csv", "Mails, as of May\n\ntext\none, two\nthree; four\n"),
        ("a.txt", "one, two\n\nthree; four"),
        ("a.txt", "text\tid\none, two\t1\nthree; four\t2"),
        ("a.jsonl", '{"text": "one, two"}\n{"text": "three; four"}'),
        (
            "a.json",
            '[{"data": {"text": "one, two"}, "predictions": [{"result": []}]},\n{"Data": 1, "text": "three; four"}]',
        ),
        ("a.json", '["one, two", "three; four"]'),
    ],
)
def test_files_are_read_as_people_save_them(name, content):
    write(name, content)
    assert [(row.text, row.label) for row in read_file(Path(name)).rows] == [("one, two", None), ("three; four", None)]


def test_tasks_as_json_give_peoples_labels_and_no_machines():
    def answers(*labels, control="kind", **more):
        results = ([{"from_name": control, "type": "choices", "value": {"choices": [label]}}] for label in labels)
        return [{"result": result, "completed_by": who, **more} for who, result in enumerate(results)]

    def read(tasks, **options):
        write("a.json", json.dumps(tasks, indent=2))
        texts = read_file(Path("a.json"), **options)
        return [(row.item, None if row.label is None else texts.choices[row.label].label) for row in texts.rows]

    assert read([{"data": {"text": "a", "label": "ham"}}, {"data": {"text": "b"}}]) == [("1", "ham"), ("2", None)]
    tasks = [
        {"id": 7, "data": {"text": "a", "label": "old"}, "annotations": answers("ham", "spam", "spam")},
        {"id": 8, "data": {"text": "b"}, "annotations": answers("ham", was_cancelled=True)},
        {"id": 9, "data": {"text": "c"}, "predictions": answers("ham")},
    ]
    assert read(tasks) == [("7", "spam"), ("8", None), ("9", None)]
    tasks[2]["annotations"] = answers("calm", control="tone")
    with pytest.raises(InputError, match="answers to 'kind' and 'tone'"):
        read(tasks)
    assert read(tasks, label_column="tone") == [("7", None), ("8", None), ("9", "calm")]
    exported = [{"data": {"text": "a"}, "answers": {"kind": "ham"}, "source": by} for by in ("verdict", Source.MODEL)]
    assert read(exported) == [("1", "ham"), ("2", None)]


def test_a_workbook_is_read_from_its_sheet_of_texts():
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet()
    for row in (["Text", "Label"], ["one", "spam"], ["two", "Spam "], ["three", None]):
        sheet.append(row)
    book.save("a.xlsx")
    assert [row.label for row in read_file(Path("a.xlsx")).rows] == [0, 0, None]
