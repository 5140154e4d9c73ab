import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from active_learning.classifier import Examples
from active_learning.features import Features, pack, unit_length
from active_learning.pool import Pool
from active_learning.simulation import Loop, Replay, simulate
from backend.cli import app
from backend.demo.mails import generate_mails
from ls_bridge.errors import InputError

MAILS = [(" ".join(mail.text.replace('"', "").split()), mail.labels[0]) for mail in generate_mails(80)]


def run(*options, pool=MAILS[:40], test=MAILS[40:], head="text,label", separator=","):
    for name, rows in (("pool.csv", pool), ("test.csv", test)):
        lines = [head, *(f'"{text}"{separator}{label}' for text, label in rows)]
        Path(name).write_text("\n".join(lines), encoding="utf-8")
    arguments = ["simulate", "pool.csv", "--test", "test.csv", "--encoder", "ngrams", "--budget", "12", *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_the_curve_ends_at_the_budget_and_repeats_with_its_seed():
    curve = json.loads(run("--json").stdout)["curve"]
    assert [point["labels"] for point in curve] == [10, 12]
    assert json.loads(run("--json").stdout)["curve"] == curve
    assert json.loads(run("--json", "--seed", "1").stdout)["curve"] != curve


def test_a_whole_pool_with_copies_gives_one_model_in_any_order():
    last = json.loads(run("--json", pool=MAILS[:9] + MAILS[:3]).stdout)["curve"][-1]
    assert (last["accuracy"], last["luck"]) == (last["random_accuracy"], 0)


def test_a_file_as_people_save_it_gives_the_same_curve():
    shouted = [(text, f" {label.upper()}") for text, label in MAILS[40:]] + [("no label yet", "")]
    untidy = run("--json", test=shouted, head="\ufeffMail of May\n\nText;Label", separator=";")
    assert json.loads(untidy.stdout)["curve"] == json.loads(run("--json").stdout)["curve"]
    assert "1 text without a label" in untidy.stderr


def test_a_title_that_could_name_a_column_is_not_the_header():
    assert run("--json", head="Messages\n\ntext,label").stdout == run("--json").stdout


def test_the_unclear_label_is_left_out_as_in_a_project():
    choices = "".join(f'<Choice value="{label}"/>' for label in sorted({label for _, label in MAILS}))
    view = '<View><Text name="t" value="$text"/><Choices name="c" toName="t">{}</Choices></View>'
    Path("plain.xml").write_text(view.format(choices))
    Path("more.xml").write_text(view.format(choices + '<Choice value="Unclear" alias="huh"/>'))
    for label, plain, more in (("Unclear", [], []), ("huh", ["--config", "plain.xml"], ["--config", "more.xml"])):
        vague = [("Hello", label)]
        found = json.loads(run("--json", *more, pool=MAILS[:40] + vague, test=MAILS[40:] + vague).stdout)
        assert found["curve"] == json.loads(run("--json", *plain).stdout)["curve"]
        assert "1 text with the `unclear_label`" in found["notes"][0]


def test_the_curve_is_printed_and_drawn():
    assert "Random order" in run("--plot", "curve.svg").stdout
    assert "Random order" in Path("curve.svg").read_text()


def test_a_test_label_that_the_pool_lacks_counts_as_an_error():
    plain, more = (
        json.loads(run("--json", test=test).stdout) for test in (MAILS[40:], MAILS[40:] + [("Hello", "Other")] * 40)
    )
    assert more["curve"][-1]["accuracy"] == pytest.approx(plain["curve"][-1]["accuracy"] / 2)
    assert "40 test texts" in more["notes"][0]


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        (["--budget", "41"], {}, "holds 40 labelled texts"),
        ([], {"pool": [(text, "Same") for text, _ in MAILS]}, "two labels or more"),
        ([], {"test": [("Hello", "7")]}, "None of its labels"),
        ([], {"head": "text,remark"}, "holds no labels"),
        (["--plot", "curve.txt"], {}, "ends in .png"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, files, message):
    with pytest.raises(InputError, match=message):
        run(*options, **files)


def test_the_queue_finds_small_groups_that_random_order_misses():
    rng = np.random.default_rng(0)
    centres, groups = rng.normal(size=(16, 32)), np.repeat(np.arange(16), [300] + [8] * 15)

    def near(groups):
        return unit_length((centres[groups] + 0.3 * rng.normal(size=(len(groups), 32))).astype(np.float32))

    names = Features.of_vectors(unit_length(rng.normal(size=(4, 32)).astype(np.float32)))
    tested = np.arange(320) % 16
    test = Features.of_vectors(near(tested))
    replay = Replay(names, list(map(pack, near(groups))), range(len(groups)), groups % 4, test, tested % 4)
    *_, last = simulate(replay, 30, loop=Loop(batch=5))
    assert last.accuracy > last.random_accuracy + 0.2


def test_the_audit_lanes_texts_do_not_shape_the_model():
    vectors = unit_length(np.random.default_rng(0).normal(size=(62, 8)).astype(np.float32))
    pool = Pool(Features.of_vectors(vectors[:2]), uncertainty="margin", random_share=0.1, audit_share=0.1)
    nothing = Examples.of_labels(pool.features([]), [], 2)
    pool.items.update((2**62 + number, pack(vector)) for number, vector in enumerate(vectors[2:32]))
    before = pool.train(nothing).probabilities(pool.names)
    pool.items.update((number, pack(vector)) for number, vector in enumerate(vectors[32:]))
    assert np.array_equal(pool.train(nothing).probabilities(pool.names), before)


def test_each_measure_of_uncertainty_gives_its_own_order():
    vectors = unit_length(np.random.default_rng(0).normal(size=(105, 16)).astype(np.float32))
    orders = set()
    for measure in ("margin", "entropy", "least_confidence"):
        pool = Pool(Features.of_vectors(vectors[:5]), uncertainty=measure, random_share=0, audit_share=0)
        pool.items.update(enumerate(map(pack, vectors[5:])))
        model = pool.train(Examples.of_labels(pool.features([]), [], 5))
        orders.add(tuple(pool.most_useful(model, range(100), [False] * 100, [], size=10, seed=0)))
    assert len(orders) == 3
