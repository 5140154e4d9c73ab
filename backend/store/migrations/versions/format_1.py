"""Format 1: the first tables."""

import sqlalchemy as sa
from alembic import op

from backend.store.migrations.statistics import then_set_statistics

revision = "1"
down_revision = None


@then_set_statistics
def upgrade() -> None:
    op.create_table(
        "answers",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.BigInteger(), nullable=False),
        sa.Column("annotation", sa.BigInteger(), nullable=False),
        sa.Column("annotator", sa.BigInteger(), nullable=True),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("updated", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("is_at_work", sa.Boolean(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("result", sa.LargeBinary(), nullable=True),
        sa.Column("upholds", sa.Boolean(), nullable=False),
        sa.Column("shown", sa.Boolean(), nullable=False),
        sa.Column("differs", sa.Boolean(), nullable=True),
        sa.Column("lane", sa.String(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("model", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("project", "task", "annotation"),
    )
    op.create_index("answers_by_lane", "answers", ["project", "lane"], unique=False)
    op.create_index("answers_by_role", "answers", ["project", "role", "task"], unique=False)
    op.create_index("answers_by_time", "answers", ["project", "time", "is_at_work", "annotator"], unique=False)
    op.create_index("answers_by_update", "answers", ["project", "updated"], unique=False)
    op.create_table(
        "calls",
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("task", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("task_created", sa.Double(), nullable=False),
        sa.Column("answers", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=True),
        sa.Column("void_before", sa.Double(), nullable=True),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project_uid", "task", "reason"),
    )
    op.create_index("calls_by_rule", "calls", ["project_uid", "void_before"], unique=False)
    op.create_table(
        "changes",
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("setting", sa.String(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("before", sa.JSON(), nullable=True),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project_uid", "setting", "subject"),
    )
    op.create_table(
        "choices",
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("project_uid", "name"),
    )
    op.create_table(
        "guidelines",
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("text", sa.JSON(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("unwatched", sa.Double(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project_uid", "version"),
    )
    op.create_table(
        "ledger",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("task", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.BigInteger(), nullable=False),
        sa.Column("lane", sa.String(), nullable=False),
        sa.Column("withheld", sa.Boolean(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("probabilities", sa.JSON(), nullable=False),
        sa.Column("honest", sa.JSON(), nullable=True),
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ledger_by_task", "ledger", ["project_uid", "task"], unique=False)
    op.create_table(
        "linked_texts",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("link", sa.Text(), nullable=False),
        sa.Column("content", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("project", "link"),
    )
    op.create_index("linked_texts_by_size", "linked_texts", ["project", "size"], unique=False)
    op.create_table(
        "mirrors",
        sa.Column("project", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("latest", sa.BigInteger(), nullable=False),
        sa.Column("outdated", sa.BigInteger(), nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("replaced", sa.BigInteger(), nullable=False),
        sa.Column("item_key", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("project"),
    )
    op.create_table(
        "models",
        sa.Column("project", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("basis", sa.String(), nullable=False),
        sa.Column("tasks", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("heads", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("project"),
    )
    op.create_table(
        "places",
        sa.Column("project_uid", sa.String(), nullable=False),
        sa.Column("task", sa.BigInteger(), nullable=False),
        sa.Column("annotation", sa.BigInteger(), nullable=False),
        sa.Column("overlap", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("project_uid", "task", "annotation"),
    )
    op.create_table(
        "projects",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("report", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sightings",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("annotator", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "annotator"),
    )
    op.create_table(
        "snapshots",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("project", "name"),
    )
    op.create_table(
        "suspicions",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("annotator", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Double(), nullable=False),
        sa.Column("end", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "annotator", "start"),
    )
    op.create_table(
        "tallies",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("item_key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project", "name", "item_key"),
    )
    op.create_table(
        "tasks",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("is_touched", sa.Boolean(), nullable=False),
        sa.Column("lane", sa.String(), nullable=True),
        sa.Column("pilot", sa.Integer(), nullable=True),
        sa.Column("shows_canary", sa.Boolean(), nullable=False),
        sa.Column("is_marked", sa.Boolean(), nullable=False),
        sa.Column("content", sa.BigInteger(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("overlap", sa.Integer(), nullable=False),
        sa.Column("answered_by", sa.Integer(), nullable=False),
        sa.Column("prediction_rows", sa.Integer(), nullable=False),
        sa.Column("total_annotations", sa.Integer(), nullable=False),
        sa.Column("total_predictions", sa.Integer(), nullable=False),
        sa.Column("draw", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("project", "id"),
    )
    op.create_index(
        "tasks_by_answers", "tasks", ["project", "is_open", "answered_by", "overlap", "lane", "id"], unique=False
    )
    op.create_index("tasks_by_content", "tasks", ["project", "content", "is_touched", "score"], unique=False)
    op.create_index("tasks_by_draw", "tasks", ["project", "draw"], unique=False)
    op.create_index(
        "tasks_by_lane", "tasks", ["project", "lane", "is_touched", "answered_by", "content", "id"], unique=False
    )
    op.create_index("tasks_by_pilot", "tasks", ["project", "pilot"], unique=False)
    op.create_index("tasks_by_score", "tasks", ["project", "is_open", "score", "id"], unique=False)
    op.create_index("tasks_by_stamp", "tasks", ["project", "stamp"], unique=False)
    op.create_index(
        "tasks_to_learn",
        "tasks",
        [
            "project",
            "item_key",
            "answered_by",
            "draw",
            "is_open",
            "is_touched",
            "lane",
            "shows_canary",
            "score",
            "content",
            "id",
        ],
        unique=False,
    )
    op.create_index(
        "tasks_unfilled",
        "tasks",
        ["project", "id"],
        unique=False,
        sqlite_where=sa.text("answered_by < overlap AND overlap > 1 AND (is_touched OR score IS NOT NULL)"),
        postgresql_where=sa.text("answered_by < overlap AND overlap > 1 AND (is_touched OR score IS NOT NULL)"),
    )
    op.create_index(
        "tasks_with_canaries",
        "tasks",
        ["project", "shows_canary"],
        unique=False,
        sqlite_where=sa.text("shows_canary = 1"),
        postgresql_where=sa.text("shows_canary"),
    )
    op.create_index(
        "tasks_with_marks",
        "tasks",
        ["project", "is_marked"],
        unique=False,
        sqlite_where=sa.text("is_marked = 1"),
        postgresql_where=sa.text("is_marked"),
    )
    op.create_table(
        "vectors",
        sa.Column("project", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.BigInteger(), nullable=False),
        sa.Column("encoder", sa.String(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("project", "content"),
    )
