"""A project whose suggestions come from an upstream backend, in a real store and with no Label Studio."""

from datetime import timedelta
from types import SimpleNamespace

from msgspec import structs
from sqlalchemy import select

from active_learning.text import NgramEncoder
from backend.learning.images import ImageModels
from backend.learning.suggester import Suggester
from backend.means import Means
from backend.queue.overlap import Overlaps
from backend.queue.team import observe_team
from backend.settings import ProjectSettings
from backend.store.changes import Changes
from backend.store.projects import load_project, save_state
from backend.store.schema import tasks
from backend.workplace import Workplace
from ls_bridge.sync import Position
from tests.backend.large import NoServer
from tests.backend.stored import START


def change_state(stored, **fields):
    save_state(stored.engine, 1, structs.replace(load_project(stored.engine, 1).state, **fields))


class Relaying:
    """What a worker keeps for the project. A second one is a restart."""

    def __init__(self, stored, url, **own):
        change_state(stored, means=Means(upstream="upstream:1"))
        settings = stored.settings = structs.replace(stored.settings, defaults=ProjectSettings(upstream=url, **own))
        self._stored, desk = stored, stored.desk
        self.mirror, self._client = desk.mirror, NoServer(desk.mirror)
        self._client.url, self._client.login = "http://ls.invalid", None
        place = Workplace(settings, None, stored.engine, self._client, None, SimpleNamespace(key=""), NgramEncoder())
        self.suggester = Suggester(place, desk.mirror, desk.question, ImageModels(desk.settings))

    def round(self, *, retrain=False):
        """Tells whether work is left."""
        mirror, suggester = self.mirror, self.suggester
        team = observe_team(mirror.engine, 1, now=(START + timedelta(days=999)).timestamp(), active_seconds=1)
        overlaps = Overlaps(self._client, mirror, Changes(mirror.engine, mirror.project.uid))
        wants_rows = suggester.feed(suggester.learn(is_synced=True, retrain=retrain), team, overlaps, 0)
        return suggester.catch_up(team) or wants_rows

    def queue(self, size):
        query = select(tasks.c.id).where(tasks.c.is_open, ~tasks.c.is_touched, tasks.c.score > 0)
        ids = self.mirror.column(query.order_by(tasks.c.score).limit(size))
        return sorted(self.mirror.find(tasks.c.id.in_(ids)), key=lambda task: ids.index(task.id))

    def answer(self, size, label):
        """Someone answers the first tasks of the queue, and a sync brings that."""
        page = [
            structs.replace(task, annotations=(self._stored.answer(1, label),), is_labeled=True)
            for task in self.queue(size)
        ]
        self.mirror.put(page, None)
        change_state(self._stored, position=Position(page[-1].annotations[0].updated_at, ()))
