"""The process that runs rules, so that one which hangs, exits or prints can't harm the caller.

It reads a line of JSON with the rules, and answers with the names of the file's functions. Then for each line of
texts it writes a line for each rule: the places of the texts that got a vote, with the labels.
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
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Any

Votes = list[tuple[int, str]]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces, and Korean joins particles to its words.
_SPACED = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]"
_MODULE = "labelproof_rules"


class RuleError(Exception):
    pass


def simplified(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def keyword_pattern(keywords: Sequence[str]) -> re.Pattern[str]:
    """Finds whole words in simplified text.

    >>> [bool(keyword_pattern(["Win", "c++"]).search(text)) for text in ("you win!", "darwin", "wine", "c++17")]
    [True, False, False, True]
    """
    branches = []
    for word in map(simplified, keywords):
        # Looking back from the word's end lets the search skip ahead to its first letter.
        start = f"(?<!{_SPACED}.{{{len(word)}}})" if re.match(_SPACED, word[0]) else ""
        end = f"(?!{_SPACED})" if re.match(_SPACED, word[-1]) else ""
        branches.append(re.escape(word) + start + end)
    return re.compile("|".join(branches))


def _text_rule(label: str, keywords: list[str], pattern: str) -> Callable[[str, str], str | None]:
    by_word = keyword_pattern(keywords).search if keywords else None
    by_pattern = re.compile(pattern, re.IGNORECASE).search if pattern else None
    return lambda text, simple: label if (by_word and by_word(simple)) or (by_pattern and by_pattern(text)) else None


def _function_rule(function: Callable[[str], object], file: str) -> Callable[[str, str], str | None]:
    def vote(text: str, _simple: str) -> str | None:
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

    return vote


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

    def __init__(self) -> None:
        self._silence = Path(os.devnull).open("w")  # noqa: SIM115

    def allow(self, seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._silence)

    def votes(self, rule: Callable[[str, str], str | None], texts: list[tuple[str, str]], seconds: float) -> Votes:
        found, due = [], 0.0
        for place, text in enumerate(texts):
            if (now := time.monotonic()) > due:  # feeding costs more than most rules
                self.allow(1.1 * seconds)
                due = now + 0.1 * seconds
            if (label := rule(*text)) is not None:
                found.append((place, label))
        return found


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what rules print goes to standard error

    def reply(**message: Any) -> None:
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(message), file=replies, flush=True)

    order, watchdog = json.loads(sys.stdin.readline()), _Watchdog()
    try:
        watchdog.allow(order["loading_seconds"])
        functions = _functions(order["file"]) if order["file"] else {}
        rules = [_text_rule(*rule) for rule in order["rules"]]
        rules += [_function_rule(function, order["file"]) for function in functions.values()]
        reply(result=list(functions))
        for line in sys.stdin:
            texts = [(text, simplified(text)) for text in json.loads(line)]
            for rule in rules:
                reply(result=watchdog.votes(rule, texts, order["seconds"]))
    except RuleError as error:
        reply(fault=str(error))


if __name__ == "__main__":
    main()
