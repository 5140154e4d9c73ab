"""How often the 95% intervals hold the true coefficient, on simulated teams.

    python benchmarks/agreement_coverage.py [--items 50] [--runs 1000] [--only "five stars"]

The true value is the coefficient on 400,000 items of the same team.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from agreement import Estimate, cohen_kappa, fleiss_kappa, gwet_ac1, gwet_ac2, krippendorff_alpha, raw_agreement
from agreement.inputs import as_answers

Measures = dict[str, Callable[..., Estimate]]
Team = Callable[[int], np.ndarray]

random = np.random.default_rng()  # seeded anew for each setting

WORDS = np.array(["refund", "refunds", "refused", "ship", "shipping", "bill"])
SETS = np.array([frozenset(chosen) for chosen in ("a", "ab", "b", "bc", "abc", "")])
PATHS = np.array([frozenset([tuple(path)]) for path in ("ab", "ac", "a", "de", "def", "g")])


def choices(items: int, annotators: int, shares: list[float], kappa: float, missing: float = 0) -> np.ndarray:
    """Each annotator either knows the true label or guesses one by the labels' shares."""
    shape = (items, annotators)
    truth, guess = random.choice(len(shares), (items, 1), p=shares), random.choice(len(shares), shape, p=shares)
    table = np.where(random.random(shape) < kappa**0.5, truth, guess)
    return np.where(random.random(shape) < missing, np.nan, table) if missing else table


def measurements(items: int, annotators: int, noise: float, tails: float = 0) -> np.ndarray:
    truth = random.lognormal(sigma=tails, size=(items, 1)) if tails else random.normal(size=(items, 1))
    return truth + noise * random.normal(size=(items, annotators))


def stars(items: int, annotators: int, noise: float) -> np.ndarray:
    return np.clip(np.round(3 + measurements(items, annotators, noise)), 1, 5).astype(int)


def kappa(answers, **options) -> Estimate:
    labels = np.array(answers.labels)[answers.label]
    return cohen_kappa(labels[::2], labels[1::2], **options)


def alphas(*scales: str) -> Measures:
    return {f"alpha, {scale}": partial(krippendorff_alpha, scale=scale) for scale in scales}


def settings() -> Iterator[tuple[str, str, Team, Measures]]:
    nominal = {"raw": raw_agreement, "Fleiss": fleiss_kappa, "AC1": gwet_ac1, **alphas("nominal")}
    graded = {"AC2": partial(gwet_ac2, order=range(1, 6)), **alphas("ordinal", "interval", "ratio")}
    weighted = {f"Cohen, {weights}": partial(kappa, weights=weights) for weights in ("linear", "quadratic")}
    six = [0.3, 0.2, 0.2, 0.1, 0.1, 0.1]
    for size in (2, 5):
        measures = nominal | ({"Cohen": kappa} if size == 2 else {})
        for kind, shares in {
            "two even labels": [0.5, 0.5],
            "six labels": six,
            "a label of 10%": [0.9, 0.1],
            "a label of 2%": [0.98, 0.02],
        }.items():
            for true in (0.3, 0.6, 0.85):
                yield (
                    kind,
                    f"{size} people, kappa {true}",
                    partial(choices, annotators=size, shares=shares, kappa=true),
                    measures,
                )
        for noise in (0.3, 0.6, 1.2):
            team = f"{size} people, noise {noise}"
            yield (
                "five stars",
                team,
                partial(stars, annotators=size, noise=noise),
                graded | (weighted if size == 2 else {}),
            )
            yield "measurements", team, partial(measurements, annotators=size, noise=noise), alphas("interval")
            yield (
                "long-tailed measurements",
                team,
                partial(measurements, annotators=size, noise=noise, tails=1),
                alphas("interval"),
            )
    for true in (0.3, 0.6, 0.85):
        team = f"kappa {true}"
        yield "40% missing", team, partial(choices, annotators=5, shares=six, kappa=true, missing=0.4), nominal
        for names, measures in ((SETS, alphas("masi", "jaccard")), (PATHS, alphas("tree")), (WORDS, alphas("edit"))):
            yield (
                "sets, paths, texts",
                team,
                lambda items, names=names, true=true: names[choices(items, 3, six, true)],
                measures,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=50)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[""], help="only the kinds of data that have these words")
    options = parser.parse_args()
    coverages = defaultdict(list)
    for kind, name, team, measures in settings():
        if not any(words in kind for words in options.only):
            continue
        random.bit_generator.state = np.random.PCG64(list(f"{kind} {name}".encode())).state
        population = as_answers(team(400_000))
        samples = [as_answers(team(options.items)) for _ in range(options.runs)]
        for measure, estimate in measures.items():
            truth = estimate(population).value
            defined = [found for found in map(estimate, samples) if found.value is not None]
            coverages[kind].append(100 * np.mean([found.low <= truth <= found.high for found in defined]))
            if not 93 <= coverages[kind][-1] <= 97:
                print(f"outside: {kind}, {name}, {measure}: {coverages[kind][-1]:.1f}", flush=True)
    for kind, found in coverages.items():
        inside = sum(93 <= coverage <= 97 for coverage in found)
        reach = f"{min(found):.1f} to {max(found):.1f}, mean {np.mean(found):.1f}"
        print(f"{kind:26} {reach}; {inside} of {len(found)} inside")


if __name__ == "__main__":
    main()
