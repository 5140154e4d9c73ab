"""The labels of rules and of an LLM as one set of weak examples."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from active_learning.examples import Examples
from active_learning.llm.opinions import Opinion, soft_labels
from active_learning.pool import Pool
from active_learning.rules.label_model import ProbableLabels

MOST_WEAK = 2000
"""They are fitted anew with each model, which the queue waits for."""


@dataclass(frozen=True, slots=True)
class WeakExamples(Examples):
    contents: tuple[int, ...]


def weak_examples(
    pool: Pool,
    ruled: ProbableLabels | None,
    opinions: Mapping[int, Opinion],
    labels: int,
    offered: Sequence[int],
    barred: Collection[int] = (),
) -> WeakExamples | None:
    """Both are keyed by content and range over `labels` labels, of which the model learns those `offered`.

    Where both speak of a text, the LLM's label stands. No `barred` text teaches, nor one of the audit lane.
    """
    encoded = pool.items.among([*opinions, *(ruled.keys if ruled else ())])

    def may_teach(content: int, label: int) -> bool:
        return label in offered and content in encoded and content not in barred and pool.may_teach(content)

    asked = [content for content, opinion in opinions.items() if may_teach(content, opinion.label)][:MOST_WEAK]
    contents, targets = list(asked), soft_labels([opinions[content] for content in asked], labels)
    weights = np.ones(len(asked), dtype=np.float32)
    if ruled and ruled.keys:
        pairs = enumerate(zip(ruled.keys, ruled.likeliest.tolist(), strict=True))
        rows = [row for row, (content, label) in pairs if content not in opinions and may_teach(content, label)]
        rows = rows[: MOST_WEAK - len(asked)]
        contents += [ruled.keys[row] for row in rows]
        hard, lead = ruled.lessons(rows)
        targets, weights = np.concatenate([targets, hard]), np.append(weights, lead)
    if not contents:
        return None
    targets = targets[:, offered]
    return WeakExamples(pool.features(contents), targets / targets.sum(axis=1, keepdims=True), weights, tuple(contents))
