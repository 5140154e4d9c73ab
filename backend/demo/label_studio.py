"""Installing and running a real Label Studio, on loopback and with its telemetry off."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx
from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from ls_bridge.errors import LabelproofError

LEAD = "lead@example.com"
PASSWORD = "labelproof-demo"

_REQUIREMENTS = Path(__file__).with_name("label-studio-requirements.txt")
_START_SECONDS = 600
_ENVIRONMENT = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
    "DJANGO_DB": "sqlite",
}


def installation() -> Path:
    """The folder of an installed Label Studio. The first call downloads it and prepares a database, in minutes."""
    folder = (
        user_cache_path("labelproof") / f"label-studio-{hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()[:8]}"
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _uv("venv", "--python", sys.executable, str(folder / "venv"))
            _uv(
                "pip",
                "install",
                "--compile-bytecode",
                "--python",
                str(folder / "venv"),
                "--requirement",
                str(_REQUIREMENTS),
            )
            # Migrating an empty database takes most of a first start, so it is done once and copied.
            with _running(folder, folder / "template", free_port(), {}):
                pass
            (folder / "ready").touch()
    return folder


@contextmanager
def label_studio(data_dir: Path, port: int, environment: Mapping[str, str] | None = None) -> Iterator[str]:
    """Run a server with the account `LEAD`, and give its address. Its data and log are in `data_dir`."""
    folder = installation()
    if not data_dir.exists():
        # Each server gets a secret key of its own.
        shutil.copytree(folder / "template", data_dir, ignore=shutil.ignore_patterns(".env", "*.log"))
    with _running(folder, data_dir, port, environment or {}) as url:
        yield url


def free_port(preferred: int = 0) -> int:
    """The preferred port if nothing listens there, or else any free one."""
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            port: int = listener.getsockname()[1]
            return port
    except OSError:
        return free_port()


def _uv(*arguments: str) -> None:
    done = subprocess.run([find_uv_bin(), "--no-config", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabelproofError(f"Label Studio could not be installed:\n{done.stderr.strip()}")


@contextmanager
def _running(folder: Path, data_dir: Path, port: int, environment: Mapping[str, str]) -> Iterator[str]:
    data_dir.mkdir(parents=True, exist_ok=True)
    program = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "label-studio"
    command = [str(program), "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    # Label Studio reads LABEL_STUDIO_X before X, and the user's own settings are meant for another server.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LABEL_STUDIO_")}
    inherited.pop("HOST", None)
    log = data_dir / "label-studio.log"
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*command, "--username", LEAD, "--password", PASSWORD],
            env={**inherited, **_ENVIRONMENT, "LABEL_STUDIO_BASE_DATA_DIR": str(data_dir), **environment},
            cwd=data_dir,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must reach the backend first, which needs the server to stop cleanly
        )
    try:
        url = f"http://127.0.0.1:{port}"
        _wait_until_up(url, process, log)
        yield url
    finally:
        process.terminate()
        process.wait()


def _wait_until_up(url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{url}/health", timeout=30, trust_env=False)
        except httpx.TransportError:
            time.sleep(0.2)
        else:
            return
    raise LabelproofError(f"Label Studio did not start. Its log ends:\n{log.read_text(errors='replace')[-1500:]}")
