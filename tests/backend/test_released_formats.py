"""The data folders of released formats. Never make one anew: a change to the store needs a migration.

Format 1's was left by `labelproof serve` on a real Label Studio, after two simulated annotators had given 44 answers to
60 generated mails, with guidelines, a pilot of ten tasks and an hourly rate.
"""

import csv
import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import func, select

from backend.data_folder import DataFolder
from backend.desk import Desk
from backend.reporting import prepare_page
from backend.settings import Settings
from backend.store.database import open_store
from backend.store.guidelines import load_versions
from backend.store.schema import calls, changes, ledger, places


@pytest.fixture
def desk(tmp_path):
    folder = DataFolder(tmp_path / "labelproof").create()
    folder.database.write_bytes(gzip.decompress(Path(__file__).with_name("format_1.db.gz").read_bytes()))
    with closing(sqlite3.connect(folder.database)) as untouched:
        suggestions = {key: json.loads(result) for key, result in untouched.execute("SELECT key, result FROM ledger")}
    engine = open_store(folder)
    with engine.connect() as connection:
        assert dict(connection.execute(select(ledger.c.key, ledger.c.result)).all()) == suggestions
    return Desk.open(engine, Settings(data_dir=str(folder.path)), 1)


def test_format_1_keeps_all_that_cannot_be_rebuilt(desk):
    with desk.engine.connect() as connection:
        rows = [connection.scalar(select(func.count()).select_from(one)) for one in (ledger, calls, changes, places)]
    assert rows == [206, 10, 18, 24]
    assert desk.choices.hourly_rate == 20
    [guidelines] = load_versions(desk.engine, desk.project)
    assert "<p>Tag each mail with the team that should handle it.</p>" in guidelines.text
    assert prepare_page(desk)[2].action == "run a larger pilot"


def test_format_1_serves_the_commands_with_no_server(desk, labelproof):
    status = json.loads(labelproof("status", "--project", 1, "--json").out)
    assert (status["queue"]["tasks"], status["team"]["suggestions"], status["team"]["edited"]) == (60, 19, 13)

    labelproof("export", "--project", 1, "--out", "labels.csv")
    assert len(list(csv.DictReader(Path("labels.csv").read_text().splitlines()))) == 32

    Path("new.txt").write_text("I forgot my password and can't log in to my account.")
    assert ",Account," in labelproof("predict", "new.txt", "--project", 1).out
