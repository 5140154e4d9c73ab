"""The compose file's defaults are closed. No container runs here."""

import re
from pathlib import Path

import yaml

TEXT = (Path(__file__).parents[1] / "docker" / "compose.yaml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_ports_are_published_on_loopback_alone():
    assert {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_no_secret_has_a_default():
    assert set(re.findall(r"\$\{\w+_(?:PASSWORD|KEY):-([^}]*)\}", TEXT)) == {""}


def test_label_studio_admits_only_the_invited_and_reports_to_nobody():
    wanted = {"DISABLE_SIGNUP_WITHOUT_LINK": "true", "COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
    wanted |= {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""}
    assert wanted.items() <= SERVICES["label-studio"]["environment"].items()


def test_the_server_is_the_version_that_the_tests_run_on():
    pinned = (Path(__file__).parents[1] / "backend" / "demo" / "label-studio-requirements.txt").read_text().split()
    assert f"label-studio=={SERVICES['label-studio']['image'].partition(':')[2]}" in pinned
