"""Runs the authors' package on one file, and prints its figures and its time as JSON.

It needs an environment of its own:

    uv venv kalos-env && uv pip install -p kalos-env kalos==0.8.0
    kalos-env/bin/python benchmarks/kalos_reference.py FILE bbox_iou_similarity 0.5
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np
from kalos.correspondence import correspondence_algorithms as matching
from kalos.iaa.core import calculate_iaa
from kalos.iaa.empirical_disagreement import calculate_do_de
from kalos.iaa.principled_configuration import calculate_ks_statistic, find_bayesian_boundary
from kalos.utils.data_loading import load_and_preprocess_data


def whole_job(data, options):
    def alphas(threshold, diagnose):
        return calculate_iaa(
            data["processed_data"],
            data["categories"],
            options.matcher,
            options.similarity,
            "category_lenient",
            threshold,
            *[diagnose] * 3,
            data["all_raters"],
        )

    samples = calculate_do_de(data["processed_data"], matching.THRESHOLD_FUNCTIONS[options.similarity])
    observed, chance = np.array(samples["d_o"]), np.array(samples["d_e"])
    mean, pooled, vitality, pooled_vitality, classes, pooled_classes, _, pairs, pooled_pairs = alphas(
        options.threshold, True
    )
    curve = {step: (mean, pooled) if step == options.threshold else alphas(step, False)[:2] for step in options.steps}
    return {
        "tau": find_bayesian_boundary(observed, chance),
        "ks": calculate_ks_statistic(observed, chance),
        "alpha": [mean, pooled],
        "sensitivity": curve,
        "vitality": {name: [np.mean(own), pooled_vitality[name]] for name, own in vitality.items()},
        "difficulty": {name: [np.mean(own["alphas"]), pooled_classes[name]["alpha"]] for name, own in classes.items()},
        "pairs": {
            f"{one} {other}": [np.mean(own), pooled_pairs[one][other]]
            for one, partners in pairs.items()
            for other, own in partners.items()
        },
    }


def units(data, options):
    found = []
    for image in data["processed_data"].values():
        similarity = matching.THRESHOLD_FUNCTIONS[options.similarity]
        scores = matching.precompute_pairwise_scores(image, similarity, options.threshold)
        cost = matching.COST_FUNCTIONS["category_lenient"]
        found += matching.MATCHING_FUNCTIONS[options.matcher](image, scores, cost, options.threshold)
    return {"units": found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("similarity")
    parser.add_argument("threshold", type=float)
    parser.add_argument("--steps", type=float, nargs="*", default=[0.1, 0.25, 0.5, 0.75, 0.9])
    parser.add_argument("--matcher", default="greedy")
    parser.add_argument("--units", action="store_true", help="print only the matched annotations' ids")
    options = parser.parse_args()
    random.seed(0)
    data = load_and_preprocess_data(options.file, "lidc-idri-json" if "3D" in options.similarity else "coco-json")
    start = time.perf_counter()
    figures = (units if options.units else whole_job)(data, options)
    print("\n" + json.dumps(figures | {"seconds": time.perf_counter() - start}))
