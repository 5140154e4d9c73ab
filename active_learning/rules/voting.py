"""Collecting the rules' votes on a pool of texts that may grow."""

import json
import subprocess
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from active_learning.rules import child
from active_learning.rules.definitions import TextRule
from agreement.files.cells import folded
from agreement.wording import listed
from ls_bridge.config import Choice
from ls_bridge.errors import InputError

_BATCH = 1000
_LOADING_SECONDS = 120
_MOST_LABELS = 500


@dataclass(frozen=True, slots=True)
class Votes:
    """One entry for each vote: the places of its text in `keys`, its rule in `rules` and its label in `labels`."""

    keys: Sequence[int]
    rules: Sequence[str]
    labels: Sequence[str]
    text: NDArray[np.intp]
    rule: NDArray[np.intp]
    label: NDArray[np.intp]


class Voting:
    """Runs rules in the background, in a process of their own, once on each text.

    With `any_label`, the choices are only those known so far, and rules may name more.
    `patience` is how many seconds one rule may take on one text.
    """

    def __init__(
        self,
        rules: Sequence[TextRule],
        file: Path | None,
        choices: Sequence[Choice],
        *,
        any_label: bool = False,
        patience: float = 5,
    ) -> None:
        self._file, self._any_label, self._patience = file, any_label, patience
        self._names = [rule.title for rule in rules]
        self._labels = [choice.label for choice in choices]
        self._places = {folded(choice.caption): place for place, choice in enumerate(choices)}
        self._places |= {folded(label): place for place, label in enumerate(self._labels)}
        self._exact = {label: place for place, label in enumerate(self._labels)}
        for rule in rules:
            self._place(str(rule.label), rule.title)
        if file and not file.is_file():
            raise InputError(f"The rules file {file} does not exist. Mend `rules_file` in labelproof.toml.")
        self._order = {
            "rules": [(str(rule.label), rule.keywords, rule.pattern) for rule in rules],
            "file": file and str(file.resolve()),
            "seconds": patience,
            "loading_seconds": _LOADING_SECONDS,
        }
        self._lock = threading.Lock()
        self._known: set[int] = set()
        self._waiting: list[tuple[int, str]] = []
        self._keys: list[int] = []
        self._parts = [np.empty((3, 0), dtype=np.intp)]
        self._thread: threading.Thread | None = None
        self._fault: Exception | None = None
        self._loaded = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", child.__file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="ascii"
        )
        self.close = weakref.finalize(self, _end, self._process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, key: int) -> bool:
        return key in self._known

    def add(self, texts: Mapping[int, str]) -> None:
        """Queue texts under keys of the caller's choice. Keys that were added before are passed over."""
        with self._lock:
            self._waiting += [(key, text) for key, text in texts.items() if key not in self._known]
            self._known.update(texts)

    def work(self, seconds: float | None = None) -> bool:
        """Wait at most this long for the votes, and tell whether texts are left. Work goes on between calls.

        Once a rule has failed, every call raises the same InputError.
        """
        if not (self._fault or (self._thread and self._thread.is_alive())):
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
        if self._thread:
            self._thread.join(seconds)
        if self._fault:
            raise self._fault.with_traceback(None)
        return len(self._keys) < len(self._known)

    def votes(self) -> Votes:
        """The votes on the texts that every rule has seen so far."""
        with self._lock:
            self._parts = [np.concatenate(self._parts, axis=1)]
            text, rule, label = self._parts[0]
            return Votes(list(self._keys), _told_apart(self._names), list(self._labels), text, rule, label)

    def _run(self) -> None:
        try:
            if not self._loaded:
                self._load()
            while batch := self._next_batch():
                self._send([text for _, text in batch])
                limit, places, groups = f"{self._patience:g} seconds on one text", [], []
                for number, name in enumerate(self._names):
                    for label, own in self._receive(f"The rule {name!r}", limit).items():
                        places += own
                        groups.append((number, self._place(label, name), len(own)))
                rule, label, size = np.array(groups, dtype=np.intp).reshape(-1, 3).T
                text = len(self._keys) + np.array(places, dtype=np.intp)
                with self._lock:
                    self._parts.append(np.stack([text, rule.repeat(size), label.repeat(size)]))
                    self._keys += [key for key, _ in batch]
        except Exception as error:  # raised again by `work`, in the caller's thread
            self._fault = error
            self.close()

    def _load(self) -> None:
        self._send(self._order)
        functions = self._receive(f"The rules file {self._file}", f"{_LOADING_SECONDS} seconds to load")
        if self._file and not functions:
            raise InputError(f"{self._file} defines no rule. Write a function that takes a text and returns a label.")
        self._names += functions
        self._loaded = True

    def _next_batch(self) -> list[tuple[int, str]]:
        with self._lock:
            batch = self._waiting[:_BATCH]
            del self._waiting[:_BATCH]
            return batch

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # the next read says why
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def _receive(self, subject: str, limit: str) -> Any:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            message = json.loads(line)
            if "fault" in message:
                raise InputError(f"{subject} {message['fault']}")
            return message["result"]
        if (status := self._process.wait()) == 1:
            raise InputError(
                f"{subject} took more than {limit}. Look for an endless loop, or nested repeats such as (a+)+."
            )
        raise InputError(f"{subject} ended its process, with status {status}.")

    def _place(self, label: str, rule: str) -> int:
        if label not in self._exact:
            if folded(label) not in self._places:
                self._admit(label, rule)
            self._exact[label] = self._places[folded(label)]
        return self._exact[label]

    def _admit(self, label: str, rule: str) -> None:
        if label == "-1":
            raise InputError(f"The rule {rule!r} gives -1, which is not a label. For no vote, return None.")
        if not self._any_label:
            known = listed([repr(name) for name in self._labels], 20)
            raise InputError(f"The rule {rule!r} gives {label[:60]!r}, which is not a label. The labels are {known}.")
        if len(self._labels) >= _MOST_LABELS:
            raise InputError(f"With the rule {rule!r} there are over {_MOST_LABELS} labels. Does it return the text?")
        self._places[folded(label)] = len(self._labels)
        self._labels.append(label.strip())


def _told_apart(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def _end(process: "subprocess.Popen[str]") -> None:
    process.kill()
    with suppress(OSError), process:  # closes the pipes, and waits
        pass
