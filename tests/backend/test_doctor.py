"""`doctor` and tokens, on real servers."""

import pytest

from backend.demo.accounts import log_in, personal_access_token
from backend.demo.label_studio import LEAD, free_port, label_studio
from ls_bridge.client import Client
from tests.backend.rig import Backend, add_in_settings, is_ranking, mail_project


def failures(done):
    return "\n".join(line for line in done.stdout.splitlines() if line.startswith("FAIL"))


@pytest.fixture(scope="module")
def project(client):
    return mail_project(client, 5)[0]


@pytest.fixture
def own_server(tmp_path):
    return lambda environment: label_studio(tmp_path / "label-studio", free_port(), environment)


def test_a_sound_setup_lacks_only_the_connection_and_is_left_unchanged(client, backend, project):
    done = backend.run("doctor", "--project", project.id)
    assert done.returncode == 1
    assert failures(done).count("FAIL") == 1
    assert "labelproof connect" in failures(done)
    assert (client.connections(project.id), client.webhooks(project.id)) == ([], [])


@pytest.mark.parametrize("wrong", ["", "0" * 40, "not a token ü"])
def test_a_wrong_token_is_named(backend, project, wrong):
    assert "LABEL_STUDIO_API_KEY" in failures(
        backend.run("doctor", "--project", project.id, LABEL_STUDIO_API_KEY=wrong)
    )


def test_an_address_that_is_not_label_studio_is_named(backend, project):
    assert "LABEL_STUDIO_URL" in failures(backend.run("doctor", "--project", project.id, LABEL_STUDIO_URL=backend.url))


def test_a_missing_project_is_one_message_and_status_2(backend):
    done = backend.run("connect", "--project", 999_999)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "no project 999999" in done.stderr


def test_a_host_name_that_label_studio_cannot_reach_is_named(backend, project):
    # As from a container, this loopback address leads somewhere that the backend does not listen.
    done = backend.run("doctor", "--project", project.id, "--backend-url", f"http://127.0.0.2:{backend.port}")
    assert "host.docker.internal" in failures(done)


def test_a_backend_address_with_a_stray_path_is_not_blamed_on_the_network(backend, project):
    done = backend.run("doctor", "--project", project.id, "--backend-url", f"{backend.url}/projects/3")
    assert "port and path" in failures(done)


def test_both_guards_against_local_addresses_are_named(own_server, tmp_path):
    with own_server({"ML_BLOCK_LOCAL_IP": "true", "SSRF_PROTECTION_ENABLED": "true"}) as url:
        token = personal_access_token(log_in(url, LEAD))
        client = Client(url, token)
        project, _ = mail_project(client, 5)
        with Backend(tmp_path / "backend", url, token) as backend:
            for said in (
                failures(backend.run("doctor", "--project", project.id)),
                backend.run("connect", "--project", project.id).stderr,
            ):
                assert "ML_BLOCK_LOCAL_IP=false" in said
                assert "SSRF_PROTECTION_ENABLED=false" in said
        assert client.connections(project.id) == []


def test_the_webhook_guard_alone_is_named_and_leaves_no_half_connection(own_server, tmp_path):
    with own_server({"SSRF_PROTECTION_ENABLED": "true"}) as url:
        token = personal_access_token(log_in(url, LEAD))
        client = Client(url, token)
        project, _ = mail_project(client, 5)
        with Backend(tmp_path / "backend", url, token) as backend:
            said = backend.run("connect", "--project", project.id).stderr
        assert "SSRF_PROTECTION_ENABLED=false" in said
        assert "ML_BLOCK_LOCAL_IP" not in said
        assert client.connections(project.id) == []


def test_a_legacy_token_works_once_those_are_on_and_until_then_the_setting_is_named(
    client, ls_url, lead, token, tmp_path
):
    def allow_legacy_tokens(allowed):
        body = {"api_tokens_enabled": True, "legacy_api_tokens_enabled": allowed}
        lead.post("/api/jwt/settings", json=body).raise_for_status()

    project, _ = mail_project(client, 5)
    legacy = lead.get("/api/current-user/token").json()["token"]
    with Backend(tmp_path / "backend", ls_url, legacy) as backend:
        add_in_settings(client, project, backend)
        refused = backend.run("connect", "--project", project.id)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "Legacy Tokens" in refused.stderr
        assert "Legacy Tokens" in backend.run("status", "--project", project.id).stderr
        with_a_good_token = backend.run("doctor", "--project", project.id, LABEL_STUDIO_API_KEY=token)
        assert "Legacy Tokens" in failures(with_a_good_token)
        allow_legacy_tokens(True)
        try:
            backend.wait_until(project, is_ranking)
        finally:
            backend.stop()
            allow_legacy_tokens(False)
    assert legacy not in backend.log.read_text()
