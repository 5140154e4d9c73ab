"""The files of a data folder, which only its owner can read."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from backend.settings import Settings
from ls_bridge.errors import InputError


class DataFolder:
    def __init__(self, path: Path, database_url: str = "", redis_url: str = "") -> None:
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

    def create(self) -> "DataFolder":
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.database_url:
                self.database.touch(mode=0o600)  # the folder may be older, and open to others
        except OSError as error:
            raise InputError(f"The data folder {self.path} can't be used: {error.strerror}.") from error
        return self

    def clear_jobs(self) -> None:
        """Polling brings every job back, so their file is kept without care for a power cut."""
        for file in self.path.glob(f"{self.jobs.name}*"):
            file.unlink()

    def lock(self, name: str) -> BaseFileLock:
        """A lock between processes, which a kill releases."""
        return FileLock(self.path / "locks" / name)

    def is_served(self) -> bool:
        """Whether a backend is running on this folder."""
        try:
            with self.lock("serve").acquire(timeout=0):
                return False
        except Timeout:
            return True

    def project_lock(self, project_id: int) -> BaseFileLock:
        """Held by whoever changes the project in Label Studio."""
        return self.lock(f"project-{project_id}")

    def secret(self, name: str, make: Callable[[], str] = secrets.token_urlsafe) -> str:
        """The secret of this name, made on first use."""
        file = self.path / name
        with self.lock(name):
            file.touch(mode=0o600)
            if not file.read_text().strip():
                file.write_text(make() + "\n")
            return file.read_text().strip()
