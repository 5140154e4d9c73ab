"""Opening the store in a data folder or in PostgreSQL, migrated to today's format."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, exc

from backend.data_folder import DataFolder
from backend.logs import cause_of
from backend.store.postgres import describe, postgres_engine
from ls_bridge.errors import InputError

STORE_FAULTS = (exc.OperationalError, exc.PendingRollbackError, exc.TimeoutError, sqlite3.OperationalError)
"""What a store raises when it is full or can't be reached."""


def open_store(folder: DataFolder) -> Engine:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    if folder.database_url:
        engine, name = postgres_engine(folder.database_url), describe(folder.database_url)
        one_at_a_time = "SELECT pg_advisory_xact_lock(hashtext('labelproof migration'))"
    else:
        name = str(folder.database)
        engine = create_engine(URL.create("sqlite", database=name), hide_parameters=True, pool_size=20)
        event.listen(engine, "connect", _configure)
        # Python's driver leaves schema changes outside a transaction, where a kill would leave half a schema.
        one_at_a_time = "BEGIN IMMEDIATE"
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql(one_at_a_time)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise InputError(f"The store in {name} was written by a newer labelproof. Upgrade labelproof.") from error
    except exc.DatabaseError as error:
        raise InputError(f"The store in {name} can't be opened: {cause_of(error)}") from error
    return engine


def open_existing_store(folder: DataFolder) -> Engine:
    if not folder.database_url and not folder.database.exists():
        raise InputError(f"{folder.path} holds no labelproof data. Give the --data-dir that `labelproof serve` uses.")
    return open_store(folder)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # With a write-ahead log, requests read while the worker writes.
    connection.executescript("PRAGMA busy_timeout=30000; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
