"""A real label-studio-ml server, in an environment of its own."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
from uv import find_uv_bin

from backend.demo.label_studio import free_port
from tests.backend.rig import wait_for

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
START = """
import importlib, sys
from label_studio_ml.api import init_app
module, name = sys.argv[1].split(":")
init_app(getattr(importlib.import_module(module), name), model_dir="models").run("127.0.0.1", int(sys.argv[2]))
"""


@cache
def _environment():
    folder = tempfile.TemporaryDirectory()
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", folder.name], check=True, cwd=ROOT)
    install = [uv, "pip", "install", "--quiet", "--python", folder.name, "--group", "adapter"]
    subprocess.run([*install, "--constraint", HERE / "constraints.txt"], check=True, cwd=ROOT)
    return folder


@contextmanager
def label_studio_ml(model, folder, port=0, **environment):
    """Serve the class `module:Name`, and give the address."""
    folder.mkdir(exist_ok=True)
    port = port or free_port()
    command = [Path(_environment().name, "bin", "python"), "-c", START, model, str(port)]
    paths = {"PYTHONPATH": os.pathsep.join([str(HERE), str(ROOT)])}
    with (folder / "log").open("ab") as log:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | paths | environment, stdout=log, stderr=log)
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    try:
        wait_for(is_up)
        yield url
    finally:
        server.kill()
        server.wait()
