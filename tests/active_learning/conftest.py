import pytest

from active_learning.encoders import find_encoder
from backend.settings import Settings


@pytest.fixture(scope="session")
def minilm():
    source = find_encoder(Settings().encoder)
    assert source.problem is None
    return source.load()
