"""What an installation gets, away from the checkout."""

import subprocess
from pathlib import Path
from zipfile import ZipFile

from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    subprocess.run([find_uv_bin(), "--no-config", "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (file for marker in ROOT.glob("*/py.typed") for file in marker.parent.rglob("[!.]*"))
    assert held == {file.relative_to(ROOT).as_posix() for file in files if file.is_file() and file.suffix != ".pyc"}
    assert held >= {
        "agreement/report/templates/panel.html",
        "backend/dashboard/templates/dashboard.css",
        "backend/demo/label-studio-requirements.txt",
        "backend/store/migrations/versions/format_1.py",
    }
