import json
from pathlib import Path

import pytest


@pytest.fixture
def agree(labelproof):
    """The controls of `labelproof agree --json`, by name."""

    def controls(*arguments):
        ran = labelproof("agree", *arguments, "--json")
        assert (ran.status, ran.err) == (0, "")
        return {control["name"]: control for control in json.loads(ran.out, parse_constant=pytest.fail)["controls"]}

    return controls


@pytest.fixture
def saved():
    """Writes text, bytes or JSON to a file in the test's folder."""

    def save(name, content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return save
