"""Telling SQLite's planner what a large project looks like.

Left to itself it takes a project for ten rows, and then walks through all its tasks to find a few. Fixed figures need
no ANALYZE as a store grows, and give a small test the plans of a large project.
"""

from collections.abc import Callable
from functools import wraps
from itertools import accumulate
from operator import mul

from alembic import op

_ROWS = {"tasks": 10**6, "vectors": 10**6, "answers": 10**5, "ledger": 10**5, "places": 10**4, "changes": 10**4}
_OTHER_ROWS = 1000
_VALUES = {
    **dict.fromkeys(("project", "project_uid"), 1),
    **dict.fromkeys(("is_open", "is_touched", "is_at_work", "item_key", "setting", "overlap", "pilot"), 2),
    **dict.fromkeys(("lane", "answered_by", "score"), 4),
    **dict.fromkeys(("role", "annotator", "void_before"), 20),
}
"""How many a column has. Any other picks out a row."""
_INDEXES = """SELECT m.tbl_name, m.name, group_concat(i.name), m.sql LIKE '% WHERE %'
FROM sqlite_master m, pragma_index_info(m.name) i WHERE m.type = 'index' GROUP BY m.name"""


def then_set_statistics(upgrade: Callable[[], None]) -> Callable[[], None]:
    """For each migration that adds an index."""

    @wraps(upgrade)
    def upgrade_and_set() -> None:
        upgrade()
        connection = op.get_bind()
        if connection.dialect.name != "sqlite":
            return
        connection.exec_driver_sql("ANALYZE sqlite_master")  # makes the table of statistics
        connection.exec_driver_sql("DELETE FROM sqlite_stat1")
        for table, index, columns, is_partial in connection.exec_driver_sql(_INDEXES).all():
            rows = _OTHER_ROWS if is_partial else _ROWS.get(table, _OTHER_ROWS)
            groups = accumulate((_VALUES.get(name, rows) for name in columns.split(",")), mul, initial=1)
            figures = " ".join(str(max(1, rows // number)) for number in groups)
            connection.exec_driver_sql("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", (table, index, figures))
        connection.exec_driver_sql("ANALYZE sqlite_master")  # reads it

    return upgrade_and_set
