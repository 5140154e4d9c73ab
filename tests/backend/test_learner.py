"""One project's learning, on a real store with no server."""

import pytest

from active_learning.lanes import content_of
from active_learning.text import NgramEncoder
from backend.demo.mails import generate_mails
from backend.learning.finding import find_question
from backend.learning.learner import Learner
from backend.store.models import load_model, model_facts
from tests.backend.stored import StoredProject


@pytest.fixture
def stored(tmp_path):
    return StoredProject(tmp_path / "data")


def learner_of(stored):
    question, _ = find_question(stored.project.label_config)
    learner = Learner(stored.desk.mirror, question, stored.settings.defaults, NgramEncoder(), "ngrams")
    learner.encode_some(60)
    return learner


def test_the_model_is_renewed_as_the_pool_fills_but_not_for_each_new_task(stored):
    learner, numbers = learner_of(stored), []
    for added in (0, 40, 2, 40):
        stored.put(*(stored.task() for _ in range(added)))
        learner.encode_some(60)
        numbers.append(learner.current_model().number)
    assert numbers == [1, 2, 2, 3]


def test_the_stored_model_and_vectors_give_the_same_probabilities(stored):
    mails = generate_mails(30)
    stored.put(*(stored.task([(1, mail.labels[0])], text=mail.text) for mail in mails[:15]))
    stored.put(*(stored.task(text=mail.text) for mail in mails[15:]))
    learner, contents = learner_of(stored), [content_of(mail.text) for mail in mails]
    before = learner.proposals(learner.current_model(), contents)
    model = load_model(stored.engine, 1, learner.question.basis("ngrams"))
    assert learner_of(stored).proposals(model, contents) == before


def test_several_answers_to_one_text_make_one_example(stored):
    stored.put(stored.task([(1, "Refunds"), (2, "Refunds"), (3, "Account")], text="Pay me back"))
    stored.put(stored.task([(4, "Refunds")], text="pay me BACK"))
    contents, examples = learner_of(stored).examples()
    shares = dict(zip(stored.control.labels, examples.targets[0], strict=True))
    assert contents == [content_of("Pay me back")]
    assert shares["Refunds"] > 0.5
    assert shares["Refunds"] + shares["Account"] == pytest.approx(1)


@pytest.mark.parametrize("limit", ["_MOST_LEARNT", "_MOST_LEARNT_BYTES"])
def test_a_huge_project_teaches_by_its_latest_answers_and_a_sample_of_the_rest(tmp_path, monkeypatch, limit):
    for name in (limit, "_ALWAYS_LEARNT"):
        monkeypatch.setattr(f"backend.learning.learner.{name}", 20)
    stored = StoredProject(tmp_path)
    page = [stored.task([(1, "Refunds"), (2, "Refunds")]) for _ in range(60)]
    stored.put(*page)
    learner = learner_of(stored)
    contents = [reading.content for reading in learner.read(page)]
    learner.current_model()
    learnt = set(learner.examples()[0])
    assert len(learnt) == model_facts(stored.engine, 1).tasks == 20
    assert learnt >= set(contents[-4:])
    assert learnt & set(contents[:20])
