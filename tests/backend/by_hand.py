"""A backend in the test's own process, whose rounds run only when the test says so."""

import os
import signal
from contextlib import ExitStack

from msgspec import structs
from sqlalchemy import Engine, event

from active_learning.encoders import find_encoder
from backend.data_folder import DataFolder
from backend.demo.project import simulated_team
from backend.jobs import Jobs
from backend.reporting import post_report
from backend.rounds import Rounds
from backend.settings import Settings
from backend.store.database import open_store
from backend.store.projects import ReportState, load_project, save_report
from backend.web.access import access_for
from backend.web.app import create_app
from backend.web.predictor import Predictor
from backend.workplace import Workplace
from ls_bridge.client import Client
from tests.backend.guarantees import check_guarantees, is_caught_up, read_ledger
from tests.backend.proxy import serving
from tests.backend.rig import add_in_settings, mail_project, read_tasks, wait_for


def workplace(settings):
    folder, source = DataFolder.of(settings).create(), find_encoder("ngrams")
    engine, client = open_store(folder), Client(settings.label_studio_url, settings.api_key)
    return Workplace(settings, folder, engine, client, access_for(settings, folder), source, source.load())


class ByHand(ExitStack):
    """The backend reaches Label Studio at `ls_url`, and the test through `client`. It starts with one project."""

    def __init__(self, folder, ls_url, token, client, session):
        super().__init__()
        self.client, self._session = client, session
        self.settings = Settings(label_studio_url=ls_url, api_key=token, data_dir=str(folder), encoder="ngrams")
        place = self._place = workplace(self.settings)
        self.engine, self.jobs = place.engine, Jobs(place.folder)
        predictor = Predictor(self.engine, self.settings, place.source)
        self.url = self.enter_context(serving(create_app(self.engine, self.jobs, predictor, place.access)))
        self._ever_recorded = {}
        self.add_project()
        self.restart()

    def add_project(self):
        self.project, mails = mail_project(self.client, 8)
        [self.annotator] = simulated_team([self._session], self.project, mails, slip_rate=0)
        add_in_settings(self.client, self.project, self)

    def restart(self, **settings):
        self._place = workplace(structs.replace(self.settings, **settings))
        self._rounds = Rounds(self._place, self.project.id)

    @property
    def state(self):
        return load_project(self.engine, self.project.id).state

    def ledger(self):
        return read_ledger(self.engine)

    def answer(self, turns):
        """Have the annotator work, and give the tasks' ids."""
        self._ever_recorded = self.ledger() | self._ever_recorded
        return [self.annotator.take_turn().task for _ in range(turns)]

    def round(self, **wishes):
        """Tells whether all work is done."""
        return not self._rounds.run(**wishes)

    def settle(self):
        def is_settled():
            self.round(check=True)
            return any(self.round() for _ in range(20)) and is_caught_up(self.engine, self.client, self.project)

        wait_for(is_settled)
        self._ever_recorded = self.ledger() | self._ever_recorded

    def companions(self):
        marker = f"labelproof-quality-of-{self.project.uid.replace('.', '-')}-"
        return [project for project in self.client.projects() if marker in project.label_config]

    def check_sound(self):
        """Finish all work, check the guarantees, and give the status."""
        self.settle()
        save_report(self.engine, self.project.id, ReportState())  # the next panel would be due only in some seconds
        post_report(self._place, self.project.id)
        [companion] = self.companions()
        assert [len(panel.annotations) for panel in read_tasks(self.client, companion)] == [1]
        return check_guarantees(self.engine, self.client, self.project, self.annotator.turns, self._ever_recorded)


def work_until_killed(moment, settings, project_id):
    """Be a worker, and die just after this method of the client has returned, or this SQL has run uncommitted."""

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    if call := getattr(Client, moment, None):
        setattr(Client, moment, lambda *arguments, **fields: (call(*arguments, **fields), die()))
    event.listen(Engine, "after_cursor_execute", lambda _, __, statement, *___: moment in statement and die())
    place = workplace(settings)
    rounds = Rounds(place, project_id)
    while rounds.run():
        pass
    save_report(place.engine, project_id, ReportState())
    post_report(place, project_id)
