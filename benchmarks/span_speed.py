"""The tagger's processor time on small and large projects.

    python -m benchmarks.span_speed DATA_FOLDER

The texts are public sentences, drawn at random and numbered, so that there are enough different ones.
"""

import argparse
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from active_learning.text import NgramEncoder, describe
from benchmarks.span_sets import SETS, Project, Sentence, load

CASES = [
    (SETS[0], 100, 1, 1),
    (SETS[0], 2000, 1, 1),
    (SETS[0], 20_000, 1, 1),
    (SETS[1], 2000, 1, 1),
    (SETS[1], 20_000, 1, 1),
    (SETS[0], 20_000, 1, 8),
    (SETS[0], 100, 2000, 1),
]
"""The set, the answered texts, the sentences in each, and the labels made of each label."""


def made_up(sentences: Sequence[Sentence], size: int, length: int, split: int) -> list[Sentence]:
    rng, texts = np.random.default_rng(0), []
    for number in range(size):
        text, spans = f"{number}", set()
        for place in rng.integers(len(sentences), size=length):
            start, text = len(text) + 1, f"{text}\n{sentences[place].text}"
            spans |= {(start + a, start + b, f"{label}{(b - a) % split}") for a, b, label in sentences[place].spans}
        texts.append(Sentence(text, [], frozenset(spans), "", {}))
    return texts


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name, answered, length, split in CASES:
        sentences = made_up(load(data, name), answered + (10_000 if length == 1 else 400), length, split)
        texts = [sentence.text for sentence in sentences]
        items = describe(NgramEncoder(), [text[:20] for text in texts], [text.encode() for text in texts])
        project = Project(sentences, dict(zip(texts, items, strict=True)))
        for sentence in sentences[:answered]:
            project.answer(sentence, sentence.spans)
        print(
            f"{name}, {answered:,} texts of {np.mean(list(map(len, texts))):,.0f} characters: "
            f"learn {seconds(project.learn):.1f} s, {len(project.heads.of['spans'].fitted.labels)} labels, "
            f"rank {seconds(project.most_useful, sentences[answered:], 50):.1f} s "
            f"({project.heads.most_scored:,} weighed), "
            f"suggest {1000 * np.mean([seconds(project.suggest, [one]) for one in sentences[-5:]]):.0f} ms, "
            f"model {len(project.heads.to_bytes()) / 1e6:.1f} MB, "
            f"peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
