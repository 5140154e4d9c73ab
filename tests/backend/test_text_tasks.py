"""Several controls, linked texts, rules and the LLM, on a real store with no Label Studio."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import structs

from active_learning.encoders import NGRAMS
from active_learning.lanes import Lane, content_of, lane_of
from active_learning.llm.endpoint import Endpoint
from active_learning.rules.definitions import TextRule
from active_learning.text import NgramEncoder
from backend.learning.finding import find_question
from backend.learning.images import ImageModels
from backend.learning.learner import Learner
from backend.learning.links import Links
from backend.learning.suggest import suggest
from backend.oversight.canaries import _honest_result, pause_reason
from backend.oversight.history import observations
from backend.queue.plan import Planner
from backend.queue.team import Team
from backend.settings import ProjectSettings
from backend.store import ledger
from backend.store.linked_texts import cached_characters
from backend.store.models import load_model
from backend.store.projects import save_state
from backend.store.schema import tasks
from backend.store.snapshots import load_snapshot
from backend.weak.llm_report import LlmWork
from backend.weak.tutors import Tutors
from backend.workflow import llm_labels
from backend.workflow.data_set import DataSet
from backend.workflow.export import export_bytes
from backend.workflow.refresh import refresh_now
from ls_bridge.exposure import VERSION
from ls_bridge.fetching import Fetcher
from ls_bridge.records import Prediction
from tests.active_learning.commands import run
from tests.backend.rig import wait_for
from tests.backend.several_controls import CONFIG, LINKED, notes, values
from tests.backend.stored import REVIEWER, StoredProject
from tests.ls_bridge.file_server import FileServer

NOTES = notes(90)
TEXTS = list(NOTES)


def answered(stored, text, *results, who=1):
    given = [structs.replace(stored.answer(who + n, ""), result=result) for n, result in enumerate(results)]
    return structs.replace(stored.task(text=text), annotations=tuple(given), is_labeled=True)


def learner_of(stored, tutor=None, encoder=None):
    desk = stored.desk
    learner = Learner(desk.mirror, desk.question, desk.settings, encoder or NgramEncoder(), NGRAMS, tutor)
    learner.encode_some(math.inf)
    return learner


def suggestion(learner, task, **options):
    [reading] = learner.read([task])
    reading = type(reading)(reading.text, reading.content, Lane.UNCERTAIN)
    model, vector = learner.current_model(), learner.vector(reading.content)
    uid = learner._mirror.project.uid
    return suggest(learner.question, model, vector, reading, project_uid=uid, task=task.id, score=0.5, **options)


def served(stored, task, made, *results):
    """The task after a suggestion was shown. Each result is one person's answer."""
    ledger.record(stored.engine, [made])
    row = Prediction(id=task.id, created_at=task.created_at, result=made.result, model_version=VERSION, score=0.5)
    return structs.replace(task, predictions=(row,), annotations=answered(stored, "", *results).annotations)


@pytest.fixture
def taught(tmp_path):
    stored = StoredProject(tmp_path / "labelproof", CONFIG)
    stored.put(*(answered(stored, text, NOTES[text]) for text in TEXTS[:72]))
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, encoder=NGRAMS))
    return stored


def test_one_suggestion_answers_every_control_that_it_leaves_in_view(taught):
    learner = learner_of(taught)
    made = [suggestion(learner, taught.task(text=text)) for text in TEXTS[72:]]
    assert [values(one.result) for one in made] == [values(NOTES[text]) for text in TEXTS[72:]]
    assert all(one.confidence > 0.7 and len({item["id"] for item in one.result}) == len(one.result) for one in made)


def test_an_edit_to_any_control_counts_and_is_weighed_by_the_whole_confidence(taught):
    learner, task = learner_of(taught), taught.task(text=TEXTS[80])
    made = suggestion(learner, task)
    taught.put(served(taught, task, made, made.result, [*made.result[:-1], made.result[-1] | {"value": {"rating": 3}}]))
    seen = [(one.differs, one.confidence) for one in observations(taught.engine, 1)]
    assert seen == [(False, made.confidence), (True, made.confidence)]


def test_a_canary_has_one_fault_and_can_be_withdrawn_without_the_model(taught):
    learner, faulty = learner_of(taught), set()
    for text in TEXTS[72:]:
        task = taught.task(text=text)
        made = suggestion(learner, task, as_canary=True)
        shown, right = values(made.result), values(NOTES[text])
        [wrong] = [name for name in shown.keys() & right.keys() if shown[name] != right[name]]
        faulty.add(wrong)
        assert made.lane == Lane.CANARY
        assert "unclear" not in json.dumps(shown).casefold()
        assert ("carrier" in shown) == (shown["topic"] == ["Delivery"])
        assert values(_honest_result(taught.desk.mirror, served(taught, task, made))) == right
    assert faulty >= {"topic", "goods", "mood"}


@pytest.mark.parametrize(("answers", "reason"), [(49, "learnt from 50 tasks"), (50, "two people at work")])
def test_canaries_wait_for_fifty_answers(tmp_path, answers, reason):
    stored = StoredProject(tmp_path, CONFIG)
    stored.put(*(answered(stored, text, NOTES[text]) for text in TEXTS[:answers]))
    learner_of(stored).current_model()
    assert reason in pause_reason(stored.desk.mirror, Team(frozenset(), 0, 0, 0))


def test_a_missed_canary_counts_unless_someone_unaided_gives_the_same_whole_answer(taught):
    learner = learner_of(taught)
    for text, is_upheld in ((TEXTS[80], False), (TEXTS[81], True)):
        task = taught.task(text=text)
        made = suggestion(learner, task, as_canary=True)
        unaided = [item | {"id": f"own{n}"} for n, item in enumerate(made.result if is_upheld else NOTES[text])]
        taught.put(served(taught, task, made, made.result, unaided))
        assert any(one.task == task.id for one in observations(taught.engine, 1)) != is_upheld


def test_the_unclear_label_is_neither_learnt_nor_suggested(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    stored.put(*(stored.task([(1, "UNCLEAR")], text=f"unclear {n}") for n in range(20)))
    learner = learner_of(stored)
    assert "unclear" not in json.dumps(suggestion(learner, stored.task(text="unclear 1")).result).casefold()
    assert learner.answers_learnt == 0
    assert find_question(CONFIG, "delivery")[0].single.labels == ("ref", "UNCLEAR")


def test_a_verdict_outranks_votes_and_a_control_that_people_leave_open_gets_no_suggestion(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    for number, text in enumerate(TEXTS[:54]):
        verdict = answered(stored, text, NOTES[text][: None if number < 18 else -1], who=REVIEWER).annotations
        task = answered(stored, text, NOTES[TEXTS[0]])
        stored.put(
            structs.replace(task, annotations=(*task.annotations, structs.replace(verdict[0], parent_annotation=1)))
        )
    made = suggestion(learner_of(stored), stored.task(text=TEXTS[80]))
    assert values(made.result) == values(NOTES[TEXTS[80]][:-1])


def test_a_suggestion_of_nothing_does_not_make_an_audit_task(tmp_path):
    stored = StoredProject(tmp_path, '<View><Text name="t" value="$text"/><Rating name="r" toName="t"/></View>')
    learner, task = learner_of(stored), stored.task()
    [reading] = learner.read([served(stored, task, suggestion(learner, task))])
    assert reading.lane != Lane.AUDIT


def test_all_text_on_the_page_is_read_and_each_control_left_out_is_explained(taught):
    question, reasons = find_question("""<View><Text name="s" value="$subject"/><HyperText name="b" value="$page"/>
        <Choices name="c" toName="b" allowNested="true">
        <Choice value="A"><Choice value="B"/><Choice value="C"/></Choice></Choices><TextArea name="why" toName="b"/>
        <View visibleWhen="region-selected"><Rating name="r" toName="b"/></View></View>""")
    task = structs.replace(taught.task(), data={"subject": "Hi", "page": "<style>p{}</style><p>R&amp;D</p>"})
    assert question.read(task, ProjectSettings()).text == "Hi\nR&D"
    assert [reason.split('"')[1] for reason in reasons] == ["why", "r"]
    [item] = Learner.untaught(question, NgramEncoder()).heads.of.values()
    assert item.places == [1, 2]


def test_export_and_predict_give_every_control(taught, tmp_path):
    text = next(text for text in TEXTS[72:] if "van" in text and not is_audit(text))
    taught.put(taught.task(text=text))
    learner_of(taught).current_model()
    *_, line = b"".join(export_bytes(DataSet(taught.desk, model_labels=True), "jsonl")).splitlines()
    (tmp_path / "new.txt").write_text(text)
    run("predict", "new.txt", "--project", 1, "--out", "new.jsonl")
    right = values(NOTES[text]) | {"topic": "Delivery"}
    right["goods"] = sorted(right["goods"])
    assert json.loads(line)["answers"] == right
    assert json.loads((tmp_path / "new.jsonl").read_text()).items() >= right.items()


def test_linked_texts_go_by_their_content_and_a_broken_link_costs_one_task(tmp_path):
    stored = StoredProject(tmp_path, LINKED)
    with FileServer() as server:
        server.files = {"/a": "Café".encode("utf-16"), "/copy": b"caf\xe9", "/b": b"Other", "/image": b"\x89PNG\0\0\1"}
        page = [stored.task(text=server.url + path) for path in (*server.files, "/gone")]
        stored.put(*page)
        desk = stored.desk
        fetcher, learner = Fetcher("http://studio.invalid", dict, 1, ["127.0.0.1"]), learner_of(stored)
        links = Links(desk.mirror, learner, fetcher, ImageModels(desk.settings), room=5)
        wait_for(lambda: not links.work(1))
        contents = [content_of(str(content_of(text))) for text in ("Café", "Café", "Other")]
        assert [one and one.content for one in learner_of(stored).read(page)] == [*contents, None, None]
        assert "2 tasks" in links.problem

        before = cached_characters(stored.engine, 1)
        links.work(1)
        assert cached_characters(stored.engine, 1) < before / 2
        assert [one and one.content for one in learner_of(stored).read(page)] == [*contents, None, None]
        assert len(server.requests) == 5


def is_audit(text):
    return lane_of(content_of(text), audit_share=0.1, random_share=0) is Lane.AUDIT


def tutored(stored, done, **own):
    desk = stored.desk
    tutors = Tutors(desk.mirror, desk.question, stored.settings, structs.replace(desk.settings, **own))
    learner = learner_of(stored, tutors)
    wait_for(lambda: not tutors.work(learner.pool, is_whole=True, seconds=1) and done(tutors))
    return tutors, learner


def test_rules_teach_until_people_say_otherwise_and_never_through_an_audit_text(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    stored.put(*(stored.task(text=text) for text in TEXTS))
    backwards = (TextRule(label="Delivery", keywords=("refund",)), TextRule(label="Refunds", keywords=("delivers",)))
    tutors, learner = tutored(stored, lambda tutors: tutors.edition, rules=backwards)
    assert len(tutors.examples(learner.pool, {})) == sum(not is_audit(text) for text in TEXTS) < len(TEXTS)
    task = stored.task(text=TEXTS[72])
    assert values(suggestion(learner, task).result)["topic"] == ["Delivery"]
    stored.put(*(answered(stored, text, NOTES[text]) for text in TEXTS[:18]))
    assert values(suggestion(learner, task).result)["topic"] == ["ref"]
    tutors.close()


def test_a_command_retrains_with_the_machine_labels_that_the_worker_last_had(tmp_path):
    stored = StoredProject(tmp_path, CONFIG)
    stored.put(*(stored.task(text=text) for text in TEXTS))
    backwards = (TextRule(label="Delivery", keywords=("refund",)), TextRule(label="Refunds", keywords=("delivers",)))

    def topic_after_a_command(worker):
        before = worker.current_model().number
        later = structs.replace(stored.answer(1, ""), updated_at=datetime.now(UTC) + timedelta(days=1))
        task = answered(stored, "Good morning", NOTES[TEXTS[2]])
        stored.put(structs.replace(task, annotations=(structs.replace(later, result=NOTES[TEXTS[2]]),)))
        refresh_now(stored.desk, NgramEncoder(), NGRAMS, wanted=())
        model = load_model(stored.engine, 1, worker.question.basis(NGRAMS))
        assert model.number == before + 1
        return values(worker.proposals(model, [content_of(TEXTS[72])])[0].result)["topic"]

    tutors, learner = tutored(stored, lambda tutors: tutors.edition, rules=backwards)
    learner.current_model()
    tutors.close()
    assert topic_after_a_command(learner) == ["Delivery"]
    _, without_rules = tutored(stored, lambda _: True)
    assert topic_after_a_command(without_rules) != ["Delivery"]


def test_a_broken_rule_is_a_sentence_until_its_file_is_mended(taught, tmp_path, caplog):
    (file := tmp_path / "rules.py").write_text("def rule(text):\n    return 1 / 0\n")
    tutors, learner = tutored(taught, lambda tutors: tutors.problems, rules_file=str(file))
    assert "ZeroDivisionError" in tutors.problems[0]
    assert ("on the text" in tutors.problems[0], "on the text" in caplog.text) == (True, False)
    assert learner.current_model().number == 1
    file.write_text("def rule(text):\n    return 'Refunds'\n")
    wait_for(lambda: not tutors.work(learner.pool, is_whole=True, seconds=1) and tutors.edition)
    assert tutors.problems == []
    tutors.close()


def test_the_llm_teaches_sends_its_doubts_first_and_is_only_scored_on_audit_tasks(tmp_path, monkeypatch):
    asked = []

    def simulated(_, request):
        asked.append(request["messages"])
        text = request["messages"][-1]["content"]
        return json.dumps({"label": "Refunds" if "Refund" in text else "Delivery", "sure": "Order 3" not in text})

    monkeypatch.setattr(Endpoint, "ask", simulated)
    stored = StoredProject(tmp_path, CONFIG)
    project = structs.replace(stored.project, expert_instruction="<style>p {}</style><p>Be <b>fair</b></p>")
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, project=project))
    own = ProjectSettings(llm_model="simulated", random_share=0)
    stored.settings = structs.replace(stored.settings, llm_url="http://llm.invalid", defaults=own)
    audit, others = [text for text in TEXTS if is_audit(text)], [text for text in TEXTS if not is_audit(text)]
    stored.put(*(stored.task([(1, values(NOTES[text])["topic"][0])], text=text, lane="audit") for text in audit))
    stored.put(*(stored.task(text=text) for text in others))

    def has_taken_in_all(_):
        """A request is made some time before its reply is kept."""
        saved = load_snapshot(stored.engine, 1, LlmWork)
        return saved and saved.body.labelled + len(saved.body.on_audit) == len(TEXTS)

    tutors, learner = tutored(stored, has_taken_in_all)
    assert "Guidelines:\nBe fair\n" in asked[0][0]["content"]
    assert len(tutors.examples(learner.pool, {})) == len(others)

    desk, first = stored.desk, {text for text in others if "Order 3" in text or content_of(text) % 20 == 0}
    head = Planner(desk.mirror, learner, own).head(learner.current_model(), 20, in_hand=0)[:5]
    assert {task.data["text"] for task in desk.mirror.find(tasks.c.id.in_([one.task for one in head]))} < first
    found = llm_labels.review(desk)
    assert (found.score.accuracy.value, found.score.accuracy.n) == (1, len(audit))
    assert "kappa" in llm_labels.section(found, desk, private=False).figures[0].caption
    tutors.close()

    tutors, _ = tutored(
        stored, lambda tutors: tutors.problems, llm_model="another", llm_max_requests=2 * len(TEXTS) + 4
    )
    assert "raise `llm_max_requests`" in tutors.problems[0]
    wait_for(lambda: len(asked) >= 2 * len(TEXTS) + 4)  # a request is counted before it is made
    assert len(asked) == 2 * len(TEXTS) + 4
    tutors.close()


def test_a_dead_endpoint_is_a_sentence_and_the_model_is_trained_without_it(taught):
    with FileServer() as server:
        taught.settings = structs.replace(taught.settings, llm_url=server.url)
    taught.put(*(taught.task(text=text) for text in TEXTS[72:]))
    tutors, learner = tutored(taught, lambda tutors: tutors.problems, llm_model="gone")
    assert "held up" in tutors.problems[0]
    assert values(suggestion(learner, taught.task(text=TEXTS[80])).result) == values(NOTES[TEXTS[80]])
    tutors.close()
