"""The tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    text,
)

metadata = MetaData()

NO_CONTENT, NO_ITEM = -2, -1
"""Values of `tasks.item_key`."""
UNFILLED = text("answered_by < overlap AND overlap > 1 AND (is_touched OR score IS NOT NULL)")
"""Tasks for several people that are queued or begun, and have a place left. A query must use these very words."""


def _few(name: str, flag: str) -> Index:
    """An index of just the tasks that have a flag."""
    return Index(name, "project", flag, sqlite_where=text(f"{flag} = 1"), postgresql_where=text(flag))


projects = Table(
    "projects",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),  # rises whenever the panel would change
    Column("state", LargeBinary, nullable=False),
    Column("report", LargeBinary, nullable=False),
)

# The mirror. `body` is the task as Label Studio sent it; every other column is derived from that.
tasks = Table(
    "tasks",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("created", Double, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("is_touched", Boolean, nullable=False),  # answered or skipped
    Column("lane", String),  # None where there is no text
    Column("pilot", Integer),  # its round
    Column("shows_canary", Boolean, nullable=False),
    Column("is_marked", Boolean, nullable=False),  # one of our columns is filled
    Column("content", BigInteger),
    Column("score", Double),  # its place in the queue: the lowest of our rows
    Column("overlap", Integer, nullable=False),
    Column("answered_by", Integer, nullable=False),
    Column("prediction_rows", Integer, nullable=False),
    Column("total_annotations", Integer, nullable=False),  # Label Studio's counters, which can be wrong
    Column("total_predictions", Integer, nullable=False),
    Column("draw", Integer, nullable=False),  # its place in a fixed random order
    Column("item_key", BigInteger, nullable=False, default=NO_ITEM),  # stands for the `encoder` of its row in `vectors`
    Column("stamp", BigInteger, nullable=False, default=0),  # of its last write
    Column("body", LargeBinary, nullable=False),
    Index("tasks_by_answers", "project", "is_open", "answered_by", "overlap", "lane", "id"),
    Index("tasks_by_content", "project", "content", "is_touched", "score"),
    Index("tasks_by_draw", "project", "draw"),
    Index("tasks_by_lane", "project", "lane", "is_touched", "answered_by", "content", "id"),
    Index("tasks_by_score", "project", "is_open", "score", "id"),
    Index("tasks_by_stamp", "project", "stamp"),
    Index(
        "tasks_to_learn",
        *("project", "item_key", "answered_by", "draw"),
        *("is_open", "is_touched", "lane", "shows_canary", "score", "content", "id"),  # so that a sample reads no row
    ),
    Index("tasks_by_pilot", "project", "pilot"),
    Index("tasks_unfilled", "project", "id", sqlite_where=UNFILLED, postgresql_where=UNFILLED),
    _few("tasks_with_canaries", "shows_canary"),
    _few("tasks_with_marks", "is_marked"),
)

# Whoever changes a project's tasks or vectors first raises `latest` here, so stamps rise in the order of commits.
mirrors = Table(
    "mirrors",
    metadata,
    Column("project", BigInteger, primary_key=True, autoincrement=False),
    Column("latest", BigInteger, nullable=False),
    Column("outdated", BigInteger, nullable=False),  # tasks with an earlier stamp must be derived again
    Column("dropped", BigInteger, nullable=False),  # when a task was last removed
    Column("replaced", BigInteger, nullable=False),  # when an item was last replaced
    Column("item_key", BigInteger),  # of the items saved last
)

tallies = Table(
    "tallies",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("name", String, primary_key=True),
    Column("item_key", BigInteger, primary_key=True),
    Column("number", BigInteger, nullable=False),
)

# Each vote, verdict and skip.
answers = Table(
    "answers",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("task", BigInteger, primary_key=True),
    Column("annotation", BigInteger, primary_key=True),
    Column("annotator", BigInteger),
    Column("role", String, nullable=False),
    Column("time", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("seconds", Double),
    Column("is_at_work", Boolean, nullable=False),  # saved by a person, not imported or made in bulk
    Column("label", Text),
    Column("result", LargeBinary),  # its values for the controls that we suggest for
    Column("upholds", Boolean, nullable=False),  # given unaided, and the same as a canary on its task
    Column("shown", Boolean, nullable=False),  # whether a suggestion was on screen
    # These describe that suggestion, or the one that was withheld.
    Column("differs", Boolean),
    Column("lane", String),
    Column("confidence", Double),
    Column("model", Integer),
    Index("answers_by_time", "project", "time", "is_at_work", "annotator"),
    Index("answers_by_role", "project", "role", "task"),
    Index("answers_by_lane", "project", "lane"),
    Index("answers_by_update", "project", "updated"),
)

# When each annotator last answered or skipped.
sightings = Table(
    "sightings",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("annotator", BigInteger, primary_key=True),
    Column("time", Double, nullable=False),
)

# The spans of time in which someone was rubber-stamping.
suspicions = Table(
    "suspicions",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("annotator", BigInteger, primary_key=True),
    Column("start", Double, primary_key=True),
    Column("end", Double, nullable=False),
)

# A content has one item, from the latest encoder to have seen it.
vectors = Table(
    "vectors",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("content", BigInteger, primary_key=True),
    Column("encoder", String, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

linked_texts = Table(
    "linked_texts",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("link", Text, primary_key=True),
    Column("content", BigInteger, nullable=False),
    Column("size", Integer, nullable=False),
    Column("time", Double, nullable=False),
    Column("text", Text),
    Index("linked_texts_by_size", "project", "size"),
)

models = Table(
    "models",
    metadata,
    Column("project", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, nullable=False),
    Column("basis", String, nullable=False),
    Column("tasks", Integer, nullable=False),
    Column("time", Double, nullable=False),
    Column("heads", LargeBinary, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("project", BigInteger, primary_key=True),
    Column("name", String, primary_key=True),
    Column("time", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

# Append-only. Rows are filed under the project's uid, because Label Studio on SQLite reuses ids.
ledger = Table(
    "ledger",
    metadata,
    Column("key", String, primary_key=True),
    Column("project_uid", String, nullable=False),
    Column("task", BigInteger, nullable=False),
    Column("content", BigInteger, nullable=False),
    Column("lane", String, nullable=False),
    Column("withheld", Boolean, nullable=False),
    Column("result", JSON, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("probabilities", JSON, nullable=False),
    Column("honest", JSON),
    Column("model", Integer, nullable=False),
    Column("score", Double, nullable=False),
    Column("time", Double, nullable=False),
    Index("ledger_by_task", "project_uid", "task"),
)

# What we changed in Label Studio, with the value to put back.
changes = Table(
    "changes",
    metadata,
    Column("project_uid", String, primary_key=True),
    Column("setting", String, primary_key=True),
    Column("subject", BigInteger, primary_key=True),
    Column("before", JSON),
    Column("time", Double, nullable=False),
)

# A task's overlap when each of its annotations was first seen, since we raise and lower it. It tells a reviewer who
# filled an open place from one who came to give a verdict. Tasks with one annotation are left out.
places = Table(
    "places",
    metadata,
    Column("project_uid", String, primary_key=True),
    Column("task", BigInteger, primary_key=True),
    Column("annotation", BigInteger, primary_key=True),
    Column("overlap", Integer, nullable=False),
)

# Tasks that should get more answers, given blind.
calls = Table(
    "calls",
    metadata,
    Column("project_uid", String, primary_key=True),
    Column("task", BigInteger, primary_key=True),
    Column("reason", String, primary_key=True),
    Column("task_created", Double, nullable=False),
    Column("answers", Integer, nullable=False),  # how many people in all
    Column("round", Integer),  # of a pilot
    Column("void_before", Double),  # answers last saved before this don't count
    Column("closed", Boolean, nullable=False),
    Column("time", Double, nullable=False),
    Index("calls_by_rule", "project_uid", "void_before"),
)

choices = Table(
    "choices",
    metadata,
    Column("project_uid", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("value", JSON, nullable=False),
)

# Each version of a project's instructions.
guidelines = Table(
    "guidelines",
    metadata,
    Column("project_uid", String, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("text", JSON, nullable=False),  # PostgreSQL's text can't hold a NUL
    Column("origin", String, nullable=False),
    Column("unwatched", Double, nullable=False),
    Column("time", Double, nullable=False),
)

REBUILDABLE = (mirrors, tallies, tasks, answers, sightings, suspicions, vectors, linked_texts, models, snapshots)
