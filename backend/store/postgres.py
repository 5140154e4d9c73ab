"""Connecting to PostgreSQL. Its address holds a password, so no message quotes it."""

from functools import cache
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from backend.store.advisory import refuse_without_lock
from ls_bridge.errors import InputError

# A machine that fails closes no connection. With these, each side gives the other up within about 20 s.
_CONNECTION = {
    "connect_timeout": "2",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
    "application_name": "labelproof",
}
_SERVER_SIDE = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;"
    "SET tcp_user_timeout = 20000"
)


def parse_address(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # An @ in the password would put the rest of it into the host's name, and so into messages.
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or address.count("@") > 1:
        raise InputError(
            "`database_url` must look like postgresql://user:password@host:5432/database. "
            "In the password, write @ as %40."
        )
    return url.set(drivername="postgresql+psycopg", query={**_CONNECTION, **url.query})


def describe(address: str) -> str:
    url = parse_address(address)
    return f"the PostgreSQL database {url.database or url.username} on {url.host or 'this machine'}"


@cache
def postgres_engine(address: str) -> Engine:
    try:
        engine = create_engine(
            parse_address(address), hide_parameters=True, pool_pre_ping=True, pool_size=10, max_overflow=20
        )
    except ImportError:
        raise InputError("`database_url` needs more packages: pip install 'labelproof[shared]'") from None
    event.listen(engine, "connect", _configure)
    event.listen(engine, "commit", refuse_without_lock)
    return engine


def _configure(connection: Any, _record: object) -> None:
    connection.execute(_SERVER_SIDE)
    connection.commit()
