"""The whole job on regions, beside kalos 0.8.0: calibration, both alphas, all diagnostics and five thresholds.

    python benchmarks/region_speed.py DATA_FOLDER kalos-env/bin/python [CASE...]

"Job" leaves out imports and reading the file, on both sides. "Command" is the whole process: `labelproof agree FILE
--json` with no settings, and kalos_reference.py, which spares kalos two of its three commands and its plots.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from region_scenes import reference, scene

from agreement.files import read_files
from agreement.regions import kalos

STEPS = [0.1, 0.25, 0.5, 0.75, 0.9]


def cases(data):
    def unzipped(name):
        return json.loads(gzip.decompress((data / name).read_bytes()))

    return {
        "sparse": lambda: scene("box", 12_000, (0, 8), 3, team=10),
        "pedestrians": lambda: unzipped("boxes-pedestrians/crowd.coco.json.gz"),
        "crowded": lambda: scene("box", 60, (150, 150), 4),
        "polygons": lambda: scene("polygon", 400, (2, 10), 3, team=10, points=24),
        "keypoints": lambda: scene("keypoints", 1500, (1, 8), 3, team=10, classes=1),
        "volumes": lambda: dict(islice(unzipped("volumes-lidc/scans.json.gz").items(), 80)),
    }


def command(file):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "backend", "agree", file, "--json"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def job(file):
    regions = read_files(file).drawings[0].regions  # afresh, since shapes remember their overlaps
    start = time.perf_counter()
    found = kalos(regions, threshold=0.5, thresholds=STEPS)
    return time.perf_counter() - start, regions, found


def compare(name, file, python):
    seconds, regions, found = min((job(file) for _ in range(3)), key=lambda run: run[0])
    whole = min(command(file) for _ in range(3))
    start = time.perf_counter()
    theirs = reference(python, file, regions.shapes.geometry, found.similarity, 0.5)
    their_whole = time.perf_counter() - start
    print(
        f"| {name} | {len(regions.label):,} | {theirs['seconds']:.1f} s | {seconds:.2f} s "
        f"| {theirs['seconds'] / seconds:.0f}× | {their_whole:.1f} s | {whole:.2f} s | {their_whole / whole:.0f}× "
        f"| {abs(found.mean.value - theirs['alpha'][0]):.0e} |",
        flush=True,
    )


if __name__ == "__main__":
    known = cases(Path(sys.argv[1]))
    print("| Case | Regions | Job: kalos | ours | ratio | Command: kalos | ours | ratio | Difference in alpha |")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "regions.json"
        for name in sys.argv[3:] or known:
            file.write_text(json.dumps(known[name]()))
            compare(name, file, sys.argv[2])
