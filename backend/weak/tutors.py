"""A running project's rules and LLM labeller. They work in the background, and a fault in them is only a sentence."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import func, select, union

from active_learning.examples import Examples
from active_learning.lanes import Lane
from active_learning.llm.labeller import Labeller
from active_learning.llm.opinions import Opinion
from active_learning.pool import Pool
from active_learning.rules.label_model import probable_labels
from active_learning.rules.voting import Voting
from active_learning.weak import MOST_WEAK, weak_examples
from agreement.wording import counted
from backend.background import in_background
from backend.chores import Chore
from backend.learning.question import Question
from backend.settings import ProjectSettings, Settings
from backend.store.mirror import Mirror
from backend.store.projects import raise_revision
from backend.store.schema import tasks
from backend.store.snapshots import save_snapshot
from backend.weak.kept import KeptLabels
from backend.weak.llm_report import LlmWork, review_counts
from backend.weak.sources import start_labeller, start_rules
from ls_bridge.errors import InputError

log = logging.getLogger(__name__)

_STEP = 1000
_MOST_FOR_RULES = 10 * MOST_WEAK
_AUDIT_TEXTS = 200
_NEW_FOR_EACH_AUDIT_TEXT = 3
_GROWTH = 1.5
_FEWEST_NEW = 20
_MOST_TEXTS = _MOST_FOR_RULES * 5 // 4  # with the audit lane
_REST_FACTOR = 20


class _Text(NamedTuple):
    content: int
    task: int
    is_audit: bool
    is_answered: bool


class Tutors:
    """The learner's `Tutor`. `work` never waits for the LLM."""

    def __init__(self, mirror: Mirror, question: Question, service: Settings, own: ProjectSettings) -> None:
        self._mirror, self._service, self._own = mirror, service, own
        self._single = question.single if question.is_text else None
        self._has_rules, self._has_llm = bool(own.rules or own.rules_file), bool(service.llm_url and own.llm_model)
        self._voting: Voting | None = None
        self._rules_under: object = ()
        self._labeller: Future[Labeller] | None = None
        self._llm_under: object = ()
        self._opinions: dict[int, Opinion] = {}
        self._audit: set[int] = set()
        self._problems: dict[str, str | None] = {}
        self._taught = (0, 0)
        self._saved: LlmWork | None = None
        self._kept: KeptLabels | None = None
        self._chore = Chore[bool](_REST_FACTOR)
        self._is_voting = False
        self.edition = 0
        self.for_people: set[int] = set()

    @property
    def problems(self) -> list[str]:
        if (self._has_rules or self._has_llm) and self._single is None:
            return ["Rules and the LLM labeller are not used: they need a single-choice Choices about a text."]
        return [problem for problem in self._problems.values() if problem]

    def work(self, pool: Pool, *, is_whole: bool, seconds: float = 0) -> bool:
        """Hand out new texts and take in what has come, and tell whether the rules have more to do.

        `is_whole` says that all tasks have been read. The rules are waited for at most `seconds`.
        """
        if self._single is None or not (self._has_rules or self._has_llm):
            return False
        if self._is_voting or not self._chore.is_resting or self._mirror.tally.tasks <= _MOST_TEXTS:
            self._chore.start(lambda: self._work(pool, is_whole=is_whole, seconds=seconds), aside=False)
            self._is_voting = bool(self._chore.collect())
        return self._is_voting

    def _work(self, pool: Pool, *, is_whole: bool, seconds: float) -> bool:
        texts = self._texts()
        self._audit = {text.content for text in texts if text.is_audit}
        is_voting = self._has_rules and self._guarded("rules", lambda: self._run_rules(texts, seconds))
        is_asking = self._has_llm and is_whole and self._guarded("LLM labeller", lambda: self._run_llm(texts))
        votes = self._voting.votes() if self._voting else None
        voted = {votes.keys[place] for place in set(votes.text.tolist())} if votes else set()
        encoded = pool.items.among([*voted, *self._opinions, *(text.content for text in texts)])
        taught = len(voted & encoded), len(self._opinions.keys() & encoded)
        is_settled = not (is_voting or is_asking) and all(text.content in encoded for text in texts)
        has_grown = sum(taught) >= _GROWTH * sum(self._taught) + _FEWEST_NEW or taught < self._taught
        if taught != self._taught and (has_grown or is_settled):
            self._taught, self.edition = taught, self.edition + 1
        return is_voting

    def examples(self, pool: Pool, answers: dict[int, str]) -> Examples | None:
        if self._single is None:
            return None
        labels, voting = self._single.control.labels, self._voting  # a round may close it meanwhile
        given = {content: labels.index(label) for content, label in answers.items()}
        ruled = probable_labels(voting.votes(), given) if voting else None
        offered = [labels.index(label) for label in self._single.labels]
        weak = weak_examples(pool, ruled, self._opinions, len(labels), offered, self._audit | answers.keys())
        if (kept := KeptLabels.of(weak, self._single.labels)) != self._kept:
            save_snapshot(self._mirror.engine, self._mirror.project.id, kept)
            self._kept = kept
        return weak

    def close(self) -> None:
        self._close_rules()
        self._close_llm()

    def _guarded(self, name: str, step: Callable[[], bool]) -> bool:
        try:
            return step()
        except Exception as error:
            is_foreseen = isinstance(error, InputError)
            reason = str(error) if is_foreseen else f"It failed with {type(error).__name__}; the log has the details."
            problem = f"Suggestions go on without the {name}. {reason}"
            if name == "rules":
                self._close_rules()
                problem += " A saved rules file is read again; after a change to labelproof.toml, restart."
            if problem != self._problems.get(name):
                # The reason may quote a task.
                told = "Project %d: suggestions go on without the %s. `labelproof status` says why."
                log.warning(told, self._mirror.project.id, name, exc_info=not is_foreseen)
            self._problems[name] = problem
            return False

    def _run_rules(self, texts: Sequence[_Text], seconds: float) -> bool:
        assert self._single
        if (under := _saved_at(self._own.rules_file)) != self._rules_under:
            self._close_rules()
            self._rules_under, self._problems["rules"], self._taught = under, None, (0, self._taught[1])
            self._voting = start_rules(self._own, self._single.control.choices)
        if self._voting is None:
            return False
        wanted = [text for text in texts if not text.is_audit][:_MOST_FOR_RULES]
        new = self._read([text for text in wanted if text.content not in self._voting])
        self._voting.add(new)
        return self._voting.work(seconds) or len(new) == _STEP

    def _run_llm(self, texts: Sequence[_Text]) -> bool:
        guidelines = self._own.llm_guidelines
        under = _saved_at(guidelines) if guidelines else self._mirror.project.expert_instruction
        if under != self._llm_under or self._labeller is None:
            self._close_llm()
            self._llm_under, self._labeller = under, in_background(self._start_llm)  # importing the client is slow
        if not self._labeller.done():
            return True
        labeller = self._labeller.result()
        labeller.withdraw({text.content for text in texts if text.is_answered and not text.is_audit})
        labeller.add(self._read([text for text in _to_ask(texts) if text.content not in labeller]))
        is_asking = labeller.work(0)
        self._take_in(labeller, {text.content for text in texts if text.is_answered})
        return is_asking and not labeller.progress().stuck

    def _start_llm(self) -> Labeller:
        assert self._single
        started = start_labeller(self._service, self._own, self._single.control.choices, self._mirror.project)
        assert started
        return started[0]

    def _take_in(self, labeller: Labeller, answered: set[int]) -> None:
        assert self._single
        opinions, progress, failed = labeller.opinions(), labeller.progress(), labeller.failed()
        self._opinions = {content: one for content, one in opinions.items() if content not in self._audit}
        labels, offered = self._single.control.labels, self._single.labels
        waiting = {content: one for content, one in self._opinions.items() if content not in answered}
        self.for_people = {
            content for content, one in waiting.items() if one.review(content) or labels[one.label] not in offered
        }
        problem = None
        if progress.capped and progress.waiting:
            problem = (
                f"The LLM labeller has used its {counted(self._own.llm_max_requests, 'request')}. "
                "To have it label more, raise `llm_max_requests` in labelproof.toml and restart."
            )
        elif progress.problem:
            problem = f"The LLM labeller is held up, and will try again. {progress.problem}"
        elif failed:
            problem = f"The LLM gave no usable reply for {counted(len(failed), 'text')}. {next(iter(failed.values()))}"
        self._problems["LLM labeller"] = problem
        on_audit = {content: one for content, one in opinions.items() if content in self._audit}
        found = LlmWork(self._own.llm_model, labels, len(self._opinions), review_counts(waiting), on_audit)
        if found != self._saved:
            save_snapshot(self._mirror.engine, self._mirror.project.id, found)
            with self._mirror.engine.begin() as connection:
                raise_revision(connection, self._mirror.project.id)
            self._saved = found

    def _texts(self) -> list[_Text]:
        """Each content once, in the order of encoding: the first so many, and the audit texts that come next."""
        other = tasks.alias("other").c
        contents = select(other.content).where(other.project == self._mirror.project.id)
        audit = contents.where(other.lane == Lane.AUDIT).order_by(other.content.desc()).limit(_AUDIT_TEXTS)
        parts = (
            contents.order_by(other.draw).limit(max(_MOST_TEXTS, self._own.llm_max_requests)),
            audit.where(other.is_touched),
            audit.where(~other.is_touched, other.answered_by == 0),
        )
        flags = func.count().filter(tasks.c.lane == Lane.AUDIT) > 0, func.max(tasks.c.answered_by) > 0
        query = (
            select(tasks.c.content, func.min(tasks.c.id), *flags)
            .where(self._mirror.in_project, tasks.c.content.in_(union(*(select(part.subquery()) for part in parts))))
            .group_by(tasks.c.content)
            .order_by(func.min(tasks.c.draw))
        )
        with self._mirror.engine.connect() as connection:
            return list(map(_Text._make, connection.execute(query)))

    def _read(self, texts: Sequence[_Text]) -> dict[int, str]:
        """The first of these, in their order. A linked text may have left the cache."""
        found: dict[int, str] = {}
        some = texts[:_STEP]
        if some:
            page = self._mirror.find(tasks.c.id.in_([text.task for text in some]))
            found = {one.content: one.text for one in self._mirror.read(page) if one and one.text}
        return {text.content: found[text.content] for text in some if text.content in found}

    def _close_rules(self) -> None:
        if self._voting:
            self._voting.close()
        self._voting = None

    def _close_llm(self) -> None:
        if self._labeller:
            self._labeller.add_done_callback(lambda started: None if started.exception() else started.result().close(0))
        self._labeller = None


def _to_ask(texts: Sequence[_Text]) -> list[_Text]:
    """Audit texts are asked about in the order in which people will get them, before the cap is used up."""
    audit = sorted((text for text in texts if text.is_audit), key=lambda text: (not text.is_answered, -text.content))
    new = [text for text in texts if not (text.is_audit or text.is_answered)]
    every = _NEW_FOR_EACH_AUDIT_TEXT
    turns = zip_longest(audit[:_AUDIT_TEXTS], *(new[start::every] for start in range(every)))
    return [text for turn in turns for text in turn if text]


def _saved_at(file: str) -> float | None:
    with suppress(OSError, ValueError):
        return Path(file).expanduser().stat().st_mtime if file else None
    return None
