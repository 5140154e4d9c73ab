"""The store, locks, secrets and jobs on real PostgreSQL and Redis servers."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backend.data_folder import DataFolder
from backend.store.database import open_store
from backend.store.schema import metadata
from ls_bridge.errors import InputError
from tests.backend.servers import Postgres, Redis


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture
def machines(tmp_path, postgres, redis):
    """The data folders of two machines."""
    database = postgres.new_database()
    return [DataFolder(tmp_path / name, database, redis.url).create() for name in "ab"]


def test_machines_that_start_together_migrate_once(machines):
    with ThreadPoolExecutor() as pool:
        engine, _ = pool.map(open_store, machines)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert not any(folder.database.exists() for folder in machines)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql://labelproof:s3cret@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://labelproof:a@s3cret@127.0.0.1:{port}/postgres", "write @ as %40"),
        ("mysql://labelproof:s3cret@127.0.0.1:{port}/postgres", "must look like postgresql://"),
        ("labelproof:s3cret", "must look like postgresql://"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(tmp_path, postgres, address, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        open_store(DataFolder(tmp_path, address.format(port=postgres.port)))
    assert "s3cret" not in str(refusal.value)
