"""The command line, without a server."""

import re
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from backend.cli import app
from backend.data_folder import DataFolder
from backend.settings import ENVIRONMENT, ProjectSettings

DOCS = Path(__file__).parents[2] / "docs"


def refusal(*arguments):
    """The one message of a command that must refuse."""
    done = subprocess.run([sys.executable, "-m", "backend", *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


@pytest.mark.parametrize(("name", "command"), get_command(app).commands.items())
def test_every_command_and_option_has_help_and_docs(name, command):
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    assert command.help
    assert f"labelproof {name}" in manual
    for flag in (flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")):
        assert re.search(rf"{flag}\b", manual), flag


def test_every_setting_is_in_the_docs():
    page = (DOCS / "settings.md").read_text()
    for name in (*ENVIRONMENT, *ENVIRONMENT.values(), *ProjectSettings.__struct_fields__):
        assert f"`{name}`" in page


def test_the_version_is_the_packages():
    version = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(app, ["--version"]).output == f"labelproof {version}\n"


def test_serve_needs_a_token():
    assert "LABEL_STUDIO_API_KEY" in refusal("serve")


def test_serve_names_a_port_that_is_taken(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "unused")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", "--port", taken.getsockname()[1])


def test_two_backends_cannot_share_a_data_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "unused")
    with DataFolder(tmp_path / "data").create().lock("serve"):
        assert "Another backend" in refusal("serve", "--data-dir", tmp_path / "data")


@pytest.mark.parametrize("command", [["status", "--json"], ["disconnect"]])
def test_a_wrong_data_folder_is_named_and_not_made(command, tmp_path):
    assert "--data-dir" in refusal(*command, "--project", 1, "--data-dir", tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


def test_the_demo_refuses_a_missing_file_before_it_installs_anything():
    assert "absent.csv" in refusal("demo", "--data", "absent.csv")
