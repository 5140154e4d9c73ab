"""A round of work on one project: check its settings, sync, learn, and feed the queue.

Each step has a time limit, so that a large project gets its first suggestions early and starves no other. A round is
safe to repeat and to kill.
"""

import logging
import math
import time
from contextlib import suppress

from msgspec import structs

from active_learning.lanes import exact_content
from agreement import companion
from agreement.wording import listed
from backend import adoption, pacing
from backend.aftercare import Aftercare
from backend.choices import load_choices
from backend.connecting import disconnect
from backend.desk import Desk
from backend.learning.finding import find_question
from backend.learning.images import ImageModels
from backend.learning.question import Question
from backend.learning.suggest import still_learning
from backend.learning.suggester import Suggester
from backend.means import UPSTREAM, Means
from backend.oversight.canaries import withdraw_canaries
from backend.queue.overlap import Overlaps
from backend.queue.stock import safe_level, take_stock
from backend.queue.team import Team, observe_team
from backend.settings import Choices
from backend.store.changes import Changes, Setting
from backend.store.mirror import Mirror
from backend.store.projects import ProjectState, forget_project, load_project, save_state
from backend.workflow.pilot import is_running, pad_with_blank_rows
from backend.workflow.versions import read_project
from backend.workplace import Workplace
from ls_bridge.config import parse_config
from ls_bridge.errors import InputError, LabelproofError, NotFoundError
from ls_bridge.records import UNCERTAINTY_SAMPLING, Project
from ls_bridge.sync import Position, sync

log = logging.getLogger(__name__)

_CHECK_EVERY = 30
_PAUSE_AFTER_FAILURE = 5
_SYNC_SECONDS = 1
_LEAD_CHOSE_SAMPLING = (
    "Tasks are not ranked, because sampling was set to sequential. "
    "To rank them again, choose Random sampling under Settings → General; labelproof takes it from there."
)


class Rounds:
    """Runs one project's rounds, and keeps its caches between them."""

    def __init__(self, place: Workplace, project_id: int) -> None:
        self._place = place
        self._id = project_id
        self._settings = place.settings.of_project(project_id)
        self._state = ProjectState()
        self._checked_at = self._verified_at = self._failed_at = -math.inf
        self._mirror: Mirror | None = None
        self._aftercare: Aftercare | None = None
        self._reviewers: tuple[str, ...] | None = None
        self._suggester: Suggester | None = None
        self._images = ImageModels(self._settings)
        self.next_at = -math.inf
        """When the next round may begin, by the monotonic clock."""

    def run(self, *, check: bool = False, retrain: bool = False) -> bool:
        """Do a round, and tell whether work is left. A failure goes to `status`, and polling tries again."""
        self.next_at = time.monotonic() + pacing.SHORTEST_GAP
        # Our own calls make Label Studio call /setup, which asks for a round: a lasting failure would spin.
        if time.monotonic() - self._failed_at < _PAUSE_AFTER_FAILURE:
            return False
        with self._place.folder.project_lock(self._id):
            self._state = before = load_project(self._place.engine, self._id).state
            try:
                more = self._round(check=check, retrain=retrain)
                self._update(failure=None)
            except LabelproofError as error:
                more = False
                self._fail(str(error), before)
            except Exception as error:
                self._fail(f"labelproof failed with {type(error).__name__}. Its log has the details.", before)
                raise
            finally:
                if self._state == ProjectState():
                    forget_project(self._place.engine, self._id)
                elif self._state != before:
                    alters_panel = (self._state.notes, self._state.standby) != (before.notes, before.standby)
                    save_state(self._place.engine, self._id, self._state, alters_panel=alters_panel)
        return more

    def park(self) -> None:
        """Stop ranking, since nobody will refill the queue until the next start."""
        with self._place.folder.project_lock(self._id):
            self.close()
            self._state = load_project(self._place.engine, self._id).state
            self._update(stopped=True)
            save_state(self._place.engine, self._id, self._state)
            self._stop_ranking()
            save_state(self._place.engine, self._id, self._state)
            withdraw_canaries(self._place.client, Desk.open(self._place.engine, self._place.settings, self._id).mirror)

    def _round(self, *, check: bool, retrain: bool) -> bool:
        if check or not self._state.connected or time.monotonic() - self._checked_at > _CHECK_EVERY:
            self._check()
        project = self._state.project
        if project is None or not self._state.connected:
            self._mirror = None
            self.close()
            return False
        choices = load_choices(self._place.engine, project, self._settings)
        self._update(means=self._means(project))
        question, notes = find_question(project.label_config or "", choices.unclear_label, self._state.means)
        unknown = self._find_reviewers(choices)
        mirror, aftercare = self._mirror_of(project, question)
        self._sync(mirror, verify=check)
        is_deriving = mirror.derive_outdated(_SYNC_SECONDS)
        is_caring = is_deriving or aftercare.run(choices)
        of_encoder = self._place.source.problem if question and question.is_text else None
        problems = [*filter(None, [of_encoder, aftercare.problem, unknown])]
        problems += self._suggester.problems if self._suggester else []
        self._update(stopped=False, encoder=self._model_name(question), notes=(*notes, *problems))

        changes = Changes(self._place.engine, project.uid)
        team = observe_team(
            self._place.engine, self._id, now=time.time(), active_seconds=self._settings.active_minutes * 60
        )
        overlaps = Overlaps(self._place.client, mirror, changes)
        is_serving = question is not None and self._state.standby is None
        self._update(strain=pacing.strain(team))
        if not (is_serving and take_stock(mirror).is_short(team)):
            self.next_at += pacing.round_gap(team) - pacing.SHORTEST_GAP
        if is_serving:
            self._steer(mirror, team, changes)
        else:
            is_caring |= self._serve_without_suggestions(mirror, team, overlaps, changes)
        if question is None:
            return is_caring or not self._state.position.is_whole

        suggester = self._suggester = self._suggester or Suggester(self._place, mirror, question, self._images)
        told = suggester.problems
        model = suggester.learn(is_synced=self._state.position.is_whole and not is_deriving, retrain=retrain)
        others = (note for note in self._state.notes if note not in told)
        self._update(notes=(*others, *suggester.problems, *still_learning(question, model.heads)))
        wants_rows = is_serving and suggester.feed(model, team, overlaps, choices.canary_rate)
        if is_serving:
            self._steer(mirror, team, changes)
        return suggester.catch_up(team, self.next_at - time.monotonic()) or wants_rows or is_caring

    def _means(self, project: Project) -> Means:
        if upstream := self._settings.upstream:
            return Means(upstream=f"upstream:{exact_content(upstream.encode()):x}")
        with suppress(InputError):  # finding the question tells of it
            return self._images.means(parse_config(project.label_config or ""), self._state.means)
        return Means()

    def _model_name(self, question: Question | None) -> str:
        if question is None or question.is_text:
            return self._place.source.name
        return UPSTREAM if question.upstream else " and ".join(key.partition("@")[0] for key in question.image_models)

    def close(self) -> None:
        """Stop the work in the background. A later round starts it again."""
        if self._suggester:
            self._suggester.close()
        self._suggester = None

    def _serve_without_suggestions(self, mirror: Mirror, team: Team, overlaps: Overlaps, changes: Changes) -> bool:
        """Tasks are ranked only for as long as a pilot has to come first."""
        client = self._place.client
        withdraw_canaries(client, mirror)
        more = overlaps.settle(() if self._state.standby else team.active)
        if self._state.standby is None and is_running(mirror):
            more |= pad_with_blank_rows(client, mirror, team)
            self._steer(mirror, team, changes)
        else:
            self._update(project=adoption.restore_sampling(client, mirror.project, changes), has_ranked=False)
        return more

    def _find_reviewers(self, choices: Choices) -> str | None:
        """Look up the reviewers' accounts, and tell of any that don't exist."""
        if choices.reviewers != self._reviewers:
            users = self._place.client.users() if choices.reviewers else []
            known = {user.email.casefold(): user.id for user in users}
            found = {email: known[email.casefold()] for email in choices.reviewers if email.casefold() in known}
            self._update(reviewers=found)
            self._reviewers = choices.reviewers
        missing = [email for email in choices.reviewers if email not in self._state.reviewers]
        return (
            f"Label Studio has no account for the reviewer {listed(missing)}. Check the address." if missing else None
        )

    def _check(self) -> None:
        place = self._place
        self._checked_at, self._reviewers = time.monotonic(), None
        try:
            project, _ = read_project(place.client, place.engine, self._id)
        except NotFoundError as error:
            log.warning("%s", error)
            self._forget()
            return
        if self._state.project and self._state.project.uid != project.uid:
            self._forget()
        if self._state.project and self._state.project.maximum_annotations != project.maximum_annotations:
            self._update(position=Position(self._state.position.since))  # every task has changed, with no timestamp
        changes = Changes(place.engine, project.uid)
        adopted = adoption.adopt(place.client, project, changes, place.access)
        if adopted is None:
            if changes.before(Setting.TITLE):
                log.info("Project %d: the backend was removed in Label Studio; putting settings back.", self._id)
                disconnect(place.client, place.engine, project, self._settings)
                self._state = load_project(place.engine, self._id).state
            return
        is_new = not self._state.connected
        if adopted.made_changes:
            self._checked_at = -math.inf
        self._update(project=adopted.project, server=place.client.url, connected=True, standby=adopted.standby)
        save_state(place.engine, self._id, self._state)
        if is_new:
            log.info("Project %d is connected.", self._id)
            # Now, before the queue is filled: Label Studio on SQLite makes a project twice if a write comes between.
            with suppress(LabelproofError):  # the report job tries again, and says why it can't
                companion.ensure_project(place.client, project)

    def _forget(self) -> None:
        forget_project(self._place.engine, self._id)
        self._state = ProjectState()

    def _mirror_of(self, project: Project, question: Question | None) -> tuple[Mirror, Aftercare]:
        """The kept mirror, or a new one if the tasks must be read in a new way."""
        reviewers = sorted(self._state.reviewers.values())
        basis = question.basis("") if question else None
        under = repr((project.label_config, basis, self._settings.audit_share, self._settings.random_share, reviewers))
        if self._mirror is None or self._aftercare is None or under != self._state.derived_under:
            self.close()
            self._mirror = Mirror(self._place.engine, project, question, self._settings, reviewers)
            self._aftercare = Aftercare(self._place.client, self._mirror)
        if under != self._state.derived_under:
            self._mirror.outdate()
            self._update(derived_under=under)
            save_state(self._place.engine, self._id, self._state, alters_panel=True)
        self._mirror.project = project
        return self._mirror, self._aftercare

    def _sync(self, mirror: Mirror, *, verify: bool) -> None:
        if verify := verify or time.monotonic() - self._verified_at > pacing.verifying_gap(mirror.tally.tasks):
            self._verified_at = time.monotonic()
        seconds = 0 if self._state.strain else _SYNC_SECONDS  # a page a round, while people are at work
        position = sync(self._place.client, self._id, mirror, self._state.position, verify=verify, seconds=seconds)
        self._update(position=position, synced_at=time.time())

    def _steer(self, mirror: Mirror, team: Team, changes: Changes) -> None:
        """Rank only while the queue can't run dry."""
        project = self._state.project or mirror.project
        if self._state.has_ranked and project.sampling not in adoption.OUR_SAMPLINGS:
            self._update(notes=tuple(dict.fromkeys([*self._state.notes, _LEAD_CHOSE_SAMPLING])))
            return
        stock = take_stock(mirror)
        all_ranked = self._state.position.is_whole and not stock.unranked
        on = all_ranked or stock.waiting >= safe_level(team, is_ranking=project.sampling == UNCERTAINTY_SAMPLING)
        if on and self._state.failure:
            return
        steered = adoption.set_ranking(self._place.client, project, changes, on=on)
        if steered != project:
            log.info("Project %d: %s, with %d tasks waiting.", self._id, steered.sampling, stock.waiting)
        self._update(project=steered, has_ranked=self._state.has_ranked or on)

    def _fail(self, message: str, before: ProjectState) -> None:
        if message != before.failure:
            log.warning("Project %d: %s", self._id, message)
        self._checked_at, self._failed_at = -math.inf, time.monotonic()
        self._update(failure=message)
        if before.failure:  # the queue may drain while this lasts
            with suppress(LabelproofError):
                self._stop_ranking()

    def _stop_ranking(self) -> None:
        if self._state.has_ranked:
            project = self._place.client.project(self._id)
            changes = Changes(self._place.engine, project.uid)
            if changes.before(Setting.TITLE):  # or else the id is another project's now
                self._update(project=adoption.set_ranking(self._place.client, project, changes, on=False))

    def _update(self, **fields: object) -> None:
        self._state = structs.replace(self._state, **fields)
