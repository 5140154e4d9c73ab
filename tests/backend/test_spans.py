"""A project of spans in text, on a real store with no server."""

from itertools import count

import pytest
from msgspec.structs import replace

from active_learning.text import NgramEncoder
from backend.learning.finding import find_question
from backend.learning.learner import Learner
from backend.store.models import load_model
from ls_bridge.records import Annotation
from tests.backend.span_notes import CONFIG, note, notes
from tests.backend.stored import START, StoredProject


class Notes(StoredProject):
    def __init__(self, folder, config=CONFIG, **choices):
        super().__init__(folder, config, **choices)
        self._annotations = count(1)

    def annotation(self, result, who=1):
        number = next(self._annotations)
        return Annotation(id=number, created_at=START, updated_at=START, completed_by=who, lead_time=9, result=result)

    def answer_all(self, answers):
        self.put(*(replace(self.task(text=text), annotations=(self.annotation(result),)) for text, result in answers))

    def learner(self):
        question, _ = find_question(self.project.label_config)
        learner = Learner(self.desk.mirror, question, self.settings.defaults, NgramEncoder(), "ngrams")
        learner.encode_some(60)
        return learner

    def proposals(self, *texts):
        self.put(*(tasks := [self.task(text=text) for text in texts]))
        learner = self.learner()
        learner.current_model()
        stored = load_model(self.engine, 1, learner.question.basis("ngrams"))
        return learner.proposals(stored, [reading.content for reading in learner.read(tasks)])


@pytest.fixture
def project(tmp_path):
    return Notes(tmp_path / "data")


def test_offsets_count_code_points_from_the_very_start_of_the_text(project):
    project.answer_all(notes(30).items())
    opening = " \r\n\U0001f469\u200d\U0001f680 e\u0301 "
    text, right = note(opening + "We met {} near {} at gate 99.", ("Zoe\u0308 Marsh", "PER"), ("Oslo", "Place"))
    [proposal] = project.proposals(text)
    assert [one["value"] for one in proposal.result] == [one["value"] for one in right]
