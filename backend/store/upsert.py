"""Writing a row that another process may be writing too."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite


def insert_into(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert whole rows, in place of any with the same key."""
    if rows:
        query = insert_into(connection, table)
        new = {column.name: query.excluded[column.name] for column in table.c if not column.primary_key}
        connection.execute(query.on_conflict_do_update(index_elements=table.primary_key, set_=new), rows)
