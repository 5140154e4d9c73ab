"""Throwaway PostgreSQL and Redis servers on free loopback ports, and a Label Studio on that PostgreSQL.

`.ci/servers` installs the programs. The benchmarks use these too.

    with Postgres() as postgres, Redis() as redis, label_studio_on(postgres, folder) as ls_url:
        engine = open_store(DataFolder(data, postgres.new_database(), redis.url).create())
"""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest
import redis
from filelock import FileLock

from backend.demo.label_studio import free_port, installation, label_studio

_USER = "labelproof"


def _program(name):
    """Debian keeps PostgreSQL's programs off the PATH. CI must have them; elsewhere their tests are skipped."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; run .ci/servers")


class _Server:
    """Runs inside its `with` block, where a test may `stop` it and `start` it again."""

    stop_signal = signal.SIGTERM
    account = None

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"labelproof-{type(self).__name__.lower()}-"))
        try:
            self._prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command(), cwd=self.folder, user=self.account, stdout=output, stderr=output
            )
        while not self._answers():
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.05)
        return self

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def _prepare(self):
        pass


class Postgres(_Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for the clients to leave
    account = "nobody" if os.getuid() == 0 else None  # it refuses to run as root

    def __init__(self, **settings):
        """A benchmark that wants a server's true write times passes `fsync="on"`."""
        super().__init__()
        self._settings = {"fsync": "off", "max_connections": 200, **settings}
        self._numbers = count(1)

    def address(self, database):
        return f"postgresql://{_USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The address of an empty database."""
        name = f"database_{next(self._numbers)}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.address(name)

    def _prepare(self):
        (self.folder / "password").write_text(self.password)
        if self.account:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self.account)
        options = ["--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [_program("initdb"), "--pgdata=data", f"--username={_USER}", *options]
        subprocess.run(command, cwd=self.folder, user=self.account, check=True, stdout=subprocess.DEVNULL)

    def _command(self):
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", **self._settings}
        return [_program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]

    def _answers(self):
        try:
            psycopg.connect(self.address("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(_Server):
    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def _command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password, "--save", ""]
        return [_program("redis-server"), *options]

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as connection:
                return connection.ping()
        except redis.ConnectionError:
            return False


@contextmanager
def label_studio_on(postgres, data_dir, environment=None):
    """Run a Label Studio with the account `LEAD` in a new database, and give its address."""

    def running(database):
        settings = {
            "DJANGO_DB": "postgresql",
            "POSTGRE_HOST": "127.0.0.1",
            "POSTGRE_PORT": str(postgres.port),
            "POSTGRE_USER": _USER,
            "POSTGRE_PASSWORD": postgres.password,
            "POSTGRE_NAME": database.rpartition("/")[2],
        }
        return label_studio(data_dir, free_port(), settings | (environment or {}))

    # Migrating an empty database takes about a minute, so the first server's is kept as a dump.
    database, dump = postgres.new_database(), installation() / "template-postgresql.sql"
    with ExitStack() as stack:
        with FileLock(f"{dump}.lock"):
            if not (is_kept := dump.exists()):
                url = stack.enter_context(running(database))
                subprocess.run([_program("pg_dump"), "--no-owner", f"--file={dump}.part", database], check=True)
                Path(f"{dump}.part").rename(dump)
        if is_kept:
            restore = [_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}", database]
            subprocess.run(restore, check=True, stdout=subprocess.DEVNULL)
            url = stack.enter_context(running(database))
        yield url
