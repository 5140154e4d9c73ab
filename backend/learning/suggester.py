"""The part of a round that needs a model: fetch, encode, learn, and feed the queue."""

from backend.learning.images import ImageModels
from backend.learning.learner import Learner
from backend.learning.links import Links
from backend.learning.question import Question
from backend.queue.feeder import Feeder
from backend.queue.overlap import Overlaps
from backend.queue.team import Team
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.upstream.relay import Relay
from backend.weak.tutors import Tutors
from backend.workplace import Workplace
from ls_bridge.fetching import Fetcher

_ENCODING_SECONDS = 1.5
_HURRIED_ENCODING_SECONDS = 0.3
_FIRST_WAIT_SECONDS = 0.5  # for links, rules and an upstream backend, so that the first suggestions have them


class Suggester:
    """Each round calls `learn`, `feed` with that model, and then `catch_up`."""

    def __init__(self, place: Workplace, mirror: Mirror, question: Question, images: ImageModels) -> None:
        client, settings = place.client, place.settings.of_project(mirror.project.id)
        self._mirror = mirror
        self._tutors = Tutors(mirror, question, place.settings, settings)
        self._learner = learner = Learner(mirror, question, settings, place.encoder, place.source.key, self._tutors)
        fetcher = Fetcher(client.url, client.login, mirror.project.id, place.settings.allowed_hosts)
        self._links = Links(mirror, learner, fetcher, images) if question.has_links else None
        self._relay = Relay(mirror, learner, settings, client.url) if question.upstream else None
        self._feeder = Feeder(client, mirror, learner, settings)
        self._is_first = True
        self._has_backlog = self._is_busy = False
        self._is_complete = False
        """Whether every task has been read, and has its item if it can have one."""

    @property
    def problems(self) -> list[str]:
        of_links = filter(None, [self._links.problem if self._links else None])
        return [*self._tutors.problems, *of_links, *(self._relay.problems if self._relay else ())]

    def learn(self, *, is_synced: bool, retrain: bool) -> Model:
        learner, links, relay, edition = self._learner, self._links, self._relay, self._tutors.edition
        patience = _FIRST_WAIT_SECONDS if self._is_first else 0
        is_fetching = links is not None and links.work(patience)
        is_asking = relay is not None and relay.work(patience, retrain=retrain)
        # A new head must not wait for the backlog, so most encoding comes last.
        self._has_backlog = learner.encode_some(_ENCODING_SECONDS if self._is_first else 0)
        is_read = is_synced and not is_fetching
        is_voting = self._tutors.work(learner.pool, is_whole=is_read, seconds=patience)
        self._is_first, self._is_busy = False, is_voting or is_asking or self._has_backlog or not is_read
        self._is_complete = is_read and not self._has_backlog and (relay is None or relay.has_seen_all)
        model = learner.current_model(retrain=retrain)
        if retrain or self._tutors.edition != edition or (links and links.has_mended) or (relay and relay.has_changed):
            self._feeder.refresh_soon()
        return model

    def feed(self, model: Model, team: Team, overlaps: Overlaps, canary_rate: float) -> bool:
        """Tell whether more rows are wanted and can be made."""
        before = self._mirror.stamps.latest
        wants_rows = self._feeder.feed(model, team, overlaps, canary_rate=canary_rate, is_complete=self._is_complete)
        # Rows may be wanted for tasks that an upstream backend will not be asked about.
        return wants_rows and (self._is_complete or self._mirror.stamps.latest != before)

    def catch_up(self, team: Team, spare_seconds: float = 0) -> bool:
        """Encode more of the backlog, at least until the next round is due, and tell whether work is left."""
        if self._has_backlog:
            seconds = _HURRIED_ENCODING_SECONDS if team.burst > 1 else _ENCODING_SECONDS
            self._learner.encode_some(max(seconds, spare_seconds))
        return self._is_busy or self._learner.is_training

    def close(self) -> None:
        self._tutors.close()
        if self._links:
            self._links.close()
        if self._relay:
            self._relay.close()
