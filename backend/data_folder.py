"""The files of a data folder, which only its owner can read. With PostgreSQL, the locks and secrets are there."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from backend.crew import count_workers
from backend.settings import Settings
from backend.store.advisory import AdvisoryLock
from backend.store.postgres import describe, postgres_engine
from backend.store.secrets import shared_secret
from ls_bridge.errors import InputError


class DataFolder:
    def __init__(self, path: Path, database_url: str = "", redis_url: str = "") -> None:
        if redis_url and not database_url:
            raise InputError("`redis_url` is for machines that share a PostgreSQL database. Set `database_url` too.")
        self.path = path
        self.database_url = database_url
        self.redis_url = redis_url
        self.database = path / "labelproof.db"
        self.jobs = path / "jobs.db"
        self.password = path / "password"
        self.dashboard_password = path / "dashboard-password"
        self.address = path / "address"
        """Where the running backend listens, for `connect` and `doctor`."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.folder, settings.database_url, settings.redis_url)

    @property
    def store_name(self) -> str:
        """Where the store is, for messages."""
        return describe(self.database_url) if self.database_url else str(self.path)

    def create(self) -> "DataFolder":
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.database_url:
                self.database.touch(mode=0o600)  # the folder may be older, and open to others
                self.database.chmod(0o600)  # as may be a copy that was restored from a backup
        except OSError as error:
            raise InputError(f"The data folder {self.path} can't be used: {error.strerror}.") from error
        return self

    def clear_jobs(self) -> None:
        """Polling brings every job back, so their file is kept without care for a power cut."""
        for file in self.path.glob(f"{self.jobs.name}*"):
            file.unlink()

    def local_lock(self, name: str) -> BaseFileLock:
        """A lock between the processes that use this folder, which a kill releases."""
        return FileLock(self.path / "locks" / name)

    def lock(self, name: str) -> BaseFileLock | AdvisoryLock:
        """A lock between all processes that use this store, which a kill releases."""
        return AdvisoryLock(postgres_engine(self.database_url), name) if self.database_url else self.local_lock(name)

    def is_served(self) -> bool:
        """Whether a worker is at work on this store."""
        if self.database_url:
            return count_workers(postgres_engine(self.database_url)) > 0
        try:
            with self.local_lock("serve").acquire(timeout=0):
                return False
        except Timeout:
            return True

    def project_lock(self, project_id: int) -> BaseFileLock | AdvisoryLock:
        """Held by whoever changes the project in Label Studio."""
        return self.lock(f"project-{project_id}")

    def secret(self, name: str, make: Callable[[], str] = secrets.token_urlsafe) -> str:
        """The secret of this name, made on first use. With PostgreSQL, the file is a copy for people to read."""
        file = self.path / name
        with self.local_lock(name):
            file.touch(mode=0o600)
            file.chmod(0o600)
            written = file.read_text().strip()
            value = written or make()
            if self.database_url:
                value = shared_secret(postgres_engine(self.database_url), name, value)
            if value != written:
                file.write_text(value + "\n")
            return value
