import pytest

from tests.backend.rig import Backend

collect_ignore = ["other_backend"]  # its model is imported in another environment


@pytest.fixture(scope="module")
def backend(tmp_path_factory, ls_url, token):
    """One backend, with default settings, for all the projects of a test file."""
    with Backend(tmp_path_factory.mktemp("backend"), ls_url, token) as running:
        yield running


@pytest.fixture
def own_backend(tmp_path, ls_url, token):
    """Makes a backend that a test may configure, stop or crash."""
    return lambda **options: Backend(tmp_path / "backend", ls_url, token, **options)
