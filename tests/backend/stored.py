"""A project in a real store, filled without a server."""

from datetime import UTC, datetime, timedelta
from itertools import count

from backend.choices import save_choices
from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.settings import Settings
from backend.store import ledger
from backend.store.database import open_store
from backend.store.projects import ProjectState, save_state
from ls_bridge.config import parse_config
from ls_bridge.exposure import VERSION
from ls_bridge.records import Annotation, Prediction, Project, Task
from ls_bridge.results import choice_item
from ls_bridge.sync import Position
from tests.backend.rig import MAIL_CONFIG

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
REVIEWER = 99


class StoredProject:
    """Each thing that is made comes a minute after the last."""

    def __init__(self, folder, config=MAIL_CONFIG, first_id=1, database_url="", **choices):
        self.settings = Settings(data_dir=str(folder))
        self.engine = open_store(DataFolder(folder, database_url).create())
        self.project = Project(id=1, created_at=START, title="Mail", label_config=config)
        self.control = parse_config(config).controls[0]
        self._ids = count(first_id)
        reviewers = {"reviewer@example.com": REVIEWER}
        state = ProjectState(project=self.project, connected=True, position=Position(START, ()), reviewers=reviewers)
        save_state(self.engine, 1, state)
        save_choices(self.engine, self.project, {"reviewers": "reviewer@example.com", **choices})

    @property
    def desk(self):
        return Desk.open(self.engine, self.settings, 1)

    def task(
        self, answers=(), *, text=None, lane=None, suggested=None, confidence=0.9, score=0.5, seconds=10, **fields
    ):
        """`answers` are pairs of annotator and label. In the audit lane the suggestion is withheld."""
        number, created = self._next()
        rows, key = (), f"key-{number}"
        if lane:
            result = [choice_item(self.control, suggested, key)] if suggested else []
            entry = ledger.Suggestion(
                key=key,
                project_uid=self.project.uid,
                task=number,
                content=0,
                lane=lane,
                withheld=lane in ("audit", "pilot"),
                result=result,
                confidence=confidence if suggested else 0,
                probabilities={suggested: confidence} if suggested else {},
                honest=([choice_item(self.control, "Another", "")], 0.99) if lane == "canary" else None,
                model=1,
                score=score,
            )
            ledger.record(self.engine, [entry])
            rows = (Prediction(id=number, created_at=created, result=entry.shown, model_version=VERSION, score=score),)
        annotations = tuple(
            self.answer(who, label, key if rows and rows[0].items and who != REVIEWER else None, seconds)
            for who, label in answers
        )
        voters = max(1, sum(who != REVIEWER for who, _ in answers))
        fields = {"overlap": voters, "is_labeled": bool(answers), "predictions": rows} | fields
        return Task(
            id=number, data={"text": text or f"Mail {number}"}, created_at=created, annotations=annotations, **fields
        )

    def answer(self, who, label, key=None, seconds=10):
        number, made = self._next()
        result = [choice_item(self.control, label, key or f"own-{number}")]
        return Annotation(
            id=number,
            created_at=made,
            updated_at=made,
            completed_by=who,
            updated_by=who,
            lead_time=seconds,
            result=result,
        )

    def put(self, *tasks):
        self.desk.mirror.put(tasks, None)

    def _next(self):
        number = next(self._ids)
        return number, START + timedelta(minutes=number)
