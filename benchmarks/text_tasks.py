"""Several choices, taxonomies and ratings, through the product's own kinds, pool and selection.

python -m benchmarks.text_tasks DATA_FOLDER [choices|taxonomy|rating] [SEEDS]
"""

import gzip
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from active_learning.features import unpack
from active_learning.heads import Heads
from active_learning.lanes import Lane, lane_of
from active_learning.pool import Pool
from active_learning.text import describe
from backend.kinds.base import Given, Lesson, Value
from backend.learning.finding import find_question
from backend.learning.suggest import propose
from benchmarks.learning_sets import DEFAULT_ENCODER, CachedEncoder, read_set

MARKS = (50, 100, 200, 500, 1000)
BATCH = 50
Rows = list[tuple[str, Value]]


class Case(NamedTuple):
    control: str
    train: Rows
    test: Rows


def choices(data: Path) -> Case:
    """NLU++, both domains. Every fifth fold is the test set."""
    with gzip.open(data / "text-nlupp-multilabel" / "data.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    options = "".join(f"<Choice value={quoteattr(one)}/>" for one in sorted({x for row in rows for x in row["labels"]}))
    train, test = (
        [(row["text"], {"choices": row["labels"]}) for row in rows if (row["fold"] % 5 == 0) == is_test]
        for is_test in (False, True)
    )
    return Case(f'<Choices name="c" toName="t" choice="multiple">{options}</Choices>', train, test)


def taxonomy(data: Path) -> Case:
    """BANKING77, with each intent filed under the first of some words that its name holds."""
    names, *splits = read_set(data, "banking77")
    words = ("top up", "transfer", "payment", "cash", "card", "exchange")
    paths = [[next((word for word in words if word in name), "account"), name] for name in names]
    tree = "".join(
        f'<Choice value="{top}">{"".join(f"<Choice value={quoteattr(b)}/>" for a, b in paths if a == top)}</Choice>'
        for top in (*words, "account")
    )
    train, test = ([(text, {"taxonomy": [paths[label]]}) for text, label in rows] for rows in splits)
    return Case(f'<Taxonomy name="c" toName="t">{tree}</Taxonomy>', train, test)


def rating(data: Path) -> Case:
    """NusaX's Indonesian sentiment, as one, two or three stars."""
    names, *splits = read_set(data, "indonesian")
    stars = [("negative", "neutral", "positive").index(name) + 1 for name in names]
    train, test = ([(text, {"rating": stars[label]}) for text, label in rows] for rows in splits)
    return Case('<Rating name="c" toName="t" maxRating="3"/>', train, test)


class Replay:
    def __init__(self, case: Case) -> None:
        question, _ = find_question(f'<View><Text name="t" value="$text"/>{case.control}</View>')
        assert question
        self.case, self.question, [self.kind] = case, question, question.kinds
        encoder = CachedEncoder(DEFAULT_ENCODER)
        self.items, test = (describe(encoder, [text for text, _ in rows]) for rows in (case.train, case.test))
        self.test = unpack(test)
        self.names = unpack(describe(encoder, self.kind.names), self.test.vectors.shape[1])
        self.answers, self.truth = ([self.read(value) for _, value in rows] for rows in (case.train, case.test))
        self.marks = [mark for mark in MARKS if mark < len(self.items)]

    def read(self, value: Value) -> tuple[int, ...]:
        found = self.kind.read([{"from_name": "c", "value": value}])
        return found if isinstance(found, tuple) else ()

    def score(self, guesses: Sequence[tuple[int, ...]], sureness: Sequence[float] | None = None) -> list[float]:
        """Micro F1, the share wholly right, and the calibration error."""
        hits = sum(len(set(guess) & set(truth)) for guess, truth in zip(guesses, self.truth, strict=True))
        right = np.array([guess == truth for guess, truth in zip(guesses, self.truth, strict=True)])
        sure = np.array(right if sureness is None else sureness, dtype=float)
        error = np.abs(np.bincount((sure * 10).astype(int).clip(0, 9), sure - right)).sum() / len(right)
        return [2 * hits / sum(map(len, [*guesses, *self.truth])), right.mean(), error]

    def ours(self, seed: int, *, at_random: bool) -> Iterator[list[float]]:
        rng = np.random.default_rng(seed)
        contents = rng.integers(2**63 // 9, 2**63, len(self.items))
        drawn = np.array([lane_of(one, audit_share=0, random_share=0.1) is Lane.RANDOM for one in contents.tolist()])
        pool = Pool(self.names, uncertainty="margin", random_share=0.1, audit_share=0.1)
        pool.items.update(zip(contents.tolist(), self.items, strict=True))

        def train(rows: Sequence[int]) -> Heads:
            given = [Given(int(contents[row]), 0, self.answers[row], 1) for row in rows]
            head = self.kind.learn(Lesson(pool, self.names, given))
            return Heads({"c": head} if head else {})

        order, done = rng.permutation(len(contents)), list[int]()
        heads = train(done)
        for mark in self.marks:
            if at_random:
                heads = train(order[:mark].tolist())
            while not at_random and len(done) < mark:
                left = np.setdiff1d(order, done)
                about = contents[left].tolist(), drawn[left].tolist(), contents[done].tolist()
                done += left[pool.most_useful(heads, *about, size=BATCH, seed=seed + len(done))].tolist()
                heads = train(done)
            found = propose(self.question, heads, self.test)
            yield self.score([self.read(one.result[0]["value"]) for one in found], [one.confidence for one in found])

    def stock(self, seed: int) -> Iterator[list[float]]:
        """TF-IDF 1-3-grams and logistic regression, in random order; for several choices, one for each."""
        order = np.random.default_rng(seed).permutation(len(self.items))
        for mark in self.marks:
            words, answers = TfidfVectorizer(ngram_range=(1, 3)), [self.answers[row] for row in order[:mark]]
            seen = words.fit_transform([self.case.train[row][0] for row in order[:mark]])
            test = words.transform([text for text, _ in self.case.test])
            if not self.kind.control.multiple:
                model = LogisticRegression(C=10).fit(seen, [answer[0] for answer in answers])
                yield self.score([(label,) for label in model.predict(test).tolist()])
                continue
            labels = np.array(sorted({label for answer in answers for label in answer}))
            model = LogisticRegression(C=10, solver="liblinear", class_weight="balanced")
            ticks = np.array([model.fit(seen, [label in one for one in answers]).predict(test) for label in labels])
            yield self.score([tuple(labels[row].tolist()) for row in ticks.T])


def main(data: Path, name: str = "choices", seeds: str = "3") -> None:
    replay = Replay({"choices": choices, "taxonomy": taxonomy, "rating": rating}[name](data))
    print(f"Micro F1 / wholly right / calibration error at {replay.marks} labels")
    for title, run in {
        "stock recipe": replay.stock,
        "random order": lambda seed: replay.ours(seed, at_random=True),
        "the queue": lambda seed: replay.ours(seed, at_random=False),
    }.items():
        means = np.mean([list(run(seed)) for seed in range(int(seeds))], axis=0)
        print(f"{title:14}", *("/".join(f"{one:.3f}" for one in point) for point in means), sep="  ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
