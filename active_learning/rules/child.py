"""The process that runs rules, so that one which hangs, exits or prints can't harm the caller.

It reads a line of JSON with the rules, and answers with the names of the file's functions. Then for each line of
texts it writes a line for each rule: for each label that it gave, the places of those texts.
It is started by its path, and imports only the standard library.
"""

import faulthandler
import inspect
import json
import numbers
import os
import re
import signal
import sys
import time
import traceback
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

Votes = dict[str, list[int]]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces, and Korean joins particles to its words.
_SPACED = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]"
_WORD = re.compile(f"{_SPACED}+")
_MODULE = "labelproof_rules"


class RuleError(Exception):
    pass


def simplified(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def keyword_pattern(keyword: str) -> re.Pattern[str]:
    """Finds a simplified keyword as whole words in simplified text.

    >>> [bool(keyword_pattern("c++").search(text)) for text in ("in c++!", "abc++", "c++17")]
    [True, False, True]
    """
    # Looking back from the keyword's end lets the search skip ahead to its first letter.
    start = f"(?<!{_SPACED}.{{{len(keyword)}}})" if _WORD.match(keyword[0]) else ""
    end = f"(?!{_SPACED})" if _WORD.match(keyword[-1]) else ""
    return re.compile(re.escape(keyword) + start + end)


class _Batch:
    """Texts, and where each word occurs in them, so that a keyword is looked for only where it can be."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @cached_property
    def simple(self) -> list[str]:
        return list(map(simplified, self.texts))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, text in enumerate(self.simple):
            for word in set(_WORD.findall(text)):
                places[word].append(place)
        return places


Rule = Callable[[_Batch], Votes]


def _text_rule(watchdog: "_Watchdog", label: str, keywords: list[str], pattern: str) -> Rule:
    by_pattern, simple = re.compile(pattern, re.IGNORECASE).search, list(map(simplified, keywords))
    words = [word for word in simple if _WORD.fullmatch(word)]
    phrases = [(_WORD.findall(one), keyword_pattern(one).search) for one in simple if one not in words]

    def votes(batch: _Batch) -> Votes:
        found = {place for word in words for place in batch.places.get(word, ())}
        for parts, search in phrases:
            # A text that holds a phrase holds each of its words whole. One such as "!!!" has none.
            likely = min((batch.places.get(word, ()) for word in parts), key=len, default=range(len(batch.texts)))
            found.update(place for place in likely if search(batch.simple[place]))
        if pattern:
            found.update(place for place, text in watchdog.watched(batch.texts) if by_pattern(text))
        return {label: sorted(found)} if found else {}

    return votes


def _function_rule(watchdog: "_Watchdog", function: Callable[[str], object], file: str) -> Rule:
    def votes(batch: _Batch) -> Votes:
        found: Votes = {}
        for place, text in watchdog.watched(batch.texts):
            if (label := _label_from(function, text, file)) is not None:
                found.setdefault(label, []).append(place)
        return found

    return votes


def _label_from(function: Callable[[str], object], text: str, file: str) -> str | None:
    try:
        label = function(text)
    except (Exception, SystemExit) as error:
        raise RuleError(f"raised {_described(error, file)} on the text {text[:60]!r}.") from error
    if isinstance(label, Enum):
        label = label.value
    if label is None or label == "":
        return None
    if isinstance(label, bool) or not isinstance(label, str | numbers.Integral):
        raise RuleError(f"returned {label!r:.60}. A rule returns a label, or None for no vote.")
    return str(label)


def _functions(file: str) -> dict[str, Callable[[str], object]]:
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = file
    sys.path.insert(0, str(Path(file).parent))
    try:
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise RuleError(f"can't be loaded: {_described(error, file)}.") from error
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and inspect.isroutine(value) and getattr(value, "__module__", None) == _MODULE
    }


def _described(error: BaseException, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__} ({error!s:.200})" + (f" at line {lines[-1]}" if lines else "")


class _Watchdog:
    """Ends the process, with status 1, unless it is fed. It needs no interpreter lock, which a pattern would hold."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._silence = Path(os.devnull).open("w")  # noqa: SIM115

    def allow(self, seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._silence)

    def watched(self, texts: list[str]) -> Iterator[tuple[int, str]]:
        """Each text with its place, and with time allowed for it."""
        due = 0.0
        for entry in enumerate(texts):
            if (now := time.monotonic()) > due:  # feeding costs more than most rules
                self.allow(1.1 * self._seconds)
                due = now + 0.1 * self._seconds
            yield entry


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what rules print goes to standard error

    def reply(**message: Any) -> None:
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(message), file=replies, flush=True)

    order = json.loads(sys.stdin.readline())
    watchdog = _Watchdog(order["seconds"])
    try:
        watchdog.allow(order["loading_seconds"])
        functions = _functions(order["file"]) if order["file"] else {}
        rules = [_text_rule(watchdog, *rule) for rule in order["rules"]]
        rules += [_function_rule(watchdog, function, order["file"]) for function in functions.values()]
        reply(result=list(functions))
        for line in sys.stdin:
            batch = _Batch(json.loads(line))
            for rule in rules:
                reply(result=rule(batch))
    except RuleError as error:
        reply(fault=str(error))


if __name__ == "__main__":
    main()
