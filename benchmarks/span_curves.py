"""How much annotating the tagger needs to match a plain CRF that was given 2,000 random sentences.

    python -m benchmarks.span_curves DATA_FOLDER CACHE_FOLDER

Each fifth of a set's test split is held out in turn, and all its other rows are the pool. The figures are for all five.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from active_learning.spans.answers import Span
from active_learning.spans.training import saving
from benchmarks.span_peer import peer_spans
from benchmarks.span_sets import SETS, Found, Project, Sentence, encoded, f1, load

PEER_SENTENCES = 2000
PEER_PENALTIES = [(0, 0.01), (0, 0.1), (0.02, 0.02), (0.2, 0.02)]
SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
"""Of the tokens that the peer is given."""
FOLDS = 5
FEWEST_BETWEEN_MODELS = 40
GROWTH_BETWEEN_MODELS = 0.3


def curve(project: Project, pool: list[Sentence], budgets: Sequence[float], ranked: bool) -> Iterator[None]:
    """Answer tasks, and pause with a new model just before each budget of tokens is passed."""
    waiting, spent = list(pool), 0
    for budget in budgets:
        is_reached = False
        while not is_reached:
            size = max(FEWEST_BETWEEN_MODELS, int(GROWTH_BETWEEN_MODELS * len(project.answers)))
            for sentence in project.most_useful(waiting, size) if ranked else waiting[:]:
                if is_reached := spent + len(sentence.tokens) > budget:
                    break
                project.answer(sentence, sentence.spans)
                waiting.remove(sentence)
                spent += len(sentence.tokens)
            project.learn()
        yield


def work_saved(found: Sequence[Found], sentences: Sequence[Sentence]) -> float:
    pairs = list(zip(found, sentences, strict=True))
    saved = sum(
        saving(Span(*span), frozenset(Span(*one) for one in right.spans)) for own, right in pairs for span in own.spans
    )
    return saved / sum(len(sentence.spans) for sentence in sentences)


def calibration(found: Sequence[Found], sentences: Sequence[Sentence]) -> str:
    """For the suggestions that draw something, in thirds by their chance."""
    rows = sorted(
        (own.chance, own.spans == right.spans) for own, right in zip(found, sentences, strict=True) if own.spans
    )
    thirds = np.array_split(np.array(rows), 3) if len(rows) >= 3 else []
    return f"{len(rows):4} shown; said/true " + " ".join(
        f"{part[:, 0].mean():.2f}/{part[:, 1].mean():.2f}" for part in thirds
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--runs", nargs="+", default=["peer", "ranked", "random"])
    parser.add_argument("--split", default="test", help="the tagger's constants were chosen on dev")
    options = parser.parse_args()
    for name in options.sets:
        sentences = load(options.data, name)
        items = encoded(sentences, options.cache)
        tested = [sentence for sentence in sentences if sentence.split == options.split]
        found, peer, order, sizes = defaultdict(list), defaultdict(list), [], defaultdict(list)
        for fold in range(FOLDS):
            order += (test := tested[fold::FOLDS])
            held = {sentence.text for sentence in test}
            pool = [sentences[place] for place in np.random.default_rng(fold).permutation(len(sentences))]
            pool = [sentence for sentence in pool if sentence.text not in held]
            tokens = sum(len(sentence.tokens) for sentence in pool[:PEER_SENTENCES])
            for run in options.runs:
                if run == "peer":
                    for penalties in PEER_PENALTIES:
                        peer[penalties] += peer_spans(pool[:PEER_SENTENCES], test, *penalties)
                    continue
                project = Project(pool, items)
                budgets = [share * tokens for share in SHARES]
                for share, _ in zip(SHARES, curve(project, pool, budgets, run == "ranked"), strict=True):
                    found[run, share] += project.suggest(test)
                    sizes[run, share].append(len(project.answers))
        print(f"{name}: {len(order)} test sentences; the peer has about {tokens:,} tokens")
        for penalties, spans in peer.items():
            print(f"  peer, c1 and c2 {penalties}: F1 {f1(spans, order):.3f}")
        for (run, share), own in found.items():
            print(
                f"  {run} {share:4.0%} ({np.mean(sizes[run, share]):4.0f} texts): "
                f"F1 {f1([one.spans for one in own], order):.3f}, saves {work_saved(own, order):4.0%}, "
                f"{calibration(own, order)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
