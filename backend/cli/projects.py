"""Opening a project of the data folder, for the commands that work on one."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backend.desk import Desk


def open_project(project_id: int, data_dir: Path | None) -> "Desk":
    from backend.data_folder import DataFolder
    from backend.desk import Desk
    from backend.settings import load_settings
    from backend.store.database import open_existing_store

    settings = load_settings(data_dir=data_dir)
    return Desk.open(open_existing_store(DataFolder.of(settings)), settings, project_id)
