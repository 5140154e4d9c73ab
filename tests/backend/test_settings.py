from pathlib import Path

import pytest

from backend.settings import load_settings
from ls_bridge.errors import InputError


def write(text):
    Path("labelproof.toml").write_text(text, encoding="utf-8")


def test_flags_outrank_the_environment_which_outranks_the_file(monkeypatch):
    write("port = 1001")
    assert load_settings(port=None).port == 1001
    monkeypatch.setenv("LABELPROOF_PORT", "1002")
    assert load_settings(port=None).port == 1002
    assert load_settings(port=1003).port == 1003


def test_a_projects_table_builds_on_the_defaults():
    write('\ufeff[defaults]\r\nuncertainty = "entropy"\r\n[project.3]\r\naudit_share = 0.2\r\n')
    settings = load_settings()
    assert (settings.of_project(3).uncertainty, settings.of_project(3).audit_share) == ("entropy", 0.2)
    assert (settings.of_project(4).uncertainty, settings.of_project(4).audit_share) == ("entropy", 0.1)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("prot = 1", "prot"),
        ("[defaults]\naudit_share = 10", "audit_share"),
        ('[project.3]\nuncertainty = "random"', "uncertainty"),
        ("port = ", "line 1|end of document"),
        ('backend_url = "localhost:9090"', "http://"),
    ],
)
def test_a_wrong_setting_is_named(text, named):
    write(text)
    with pytest.raises(InputError, match=named):
        load_settings()


def test_settings_do_not_print_their_secrets():
    assert "hidden" not in repr(load_settings(api_key="hidden", password="hidden"))
