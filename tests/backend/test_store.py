import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backend.data_folder import DataFolder
from backend.store.database import open_store
from backend.store.schema import metadata
from ls_bridge.errors import InputError


@pytest.fixture
def folder(tmp_path):
    return DataFolder(tmp_path / "100% data?").create()


def test_the_migrations_build_the_schema_that_the_code_uses(folder):
    with open_store(folder).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_store_from_a_newer_release_is_refused(folder):
    with open_store(folder).begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer labelproof"):
        open_store(folder)


def test_a_damaged_store_is_named_and_left_alone(folder):
    folder.database.write_text("not a database " * 100)
    with pytest.raises(InputError, match="can't be opened"):
        open_store(folder)
    assert folder.database.read_text() == "not a database " * 100


def test_task_text_and_secrets_are_for_the_owner_alone(tmp_path):
    (tmp_path / "open").mkdir(mode=0o755)
    folder = DataFolder(tmp_path / "open").create()
    open_store(folder)
    assert folder.secret("key") == folder.secret("key")
    files = [file for file in folder.path.iterdir() if file.is_file()]
    assert len(files) >= 2
    assert all(file.stat().st_mode & 0o077 == 0 for file in files)
