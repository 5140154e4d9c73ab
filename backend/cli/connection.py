"""`labelproof connect`, `disconnect` and `doctor`."""

import typer

from backend.cli.options import BackendUrl, DataDir, ProjectId


def connect(project: ProjectId, backend_url: BackendUrl = None, data_dir: DataDir = None) -> None:
    """Add the running backend to a project, as Settings → Model does."""
    from backend import connecting
    from backend.settings import load_settings
    from ls_bridge.client import Client

    settings = load_settings(backend_url=backend_url, data_dir=data_dir)
    url = connecting.connect(Client(settings.label_studio_url, settings.api_key), settings, project)
    print(f"Project {project} is connected to {url}. See how it goes with `labelproof status --project {project}`.")


def disconnect(project: ProjectId, data_dir: DataDir = None) -> None:
    """Remove the backend from a project and put its settings back. Labels, predictions and the panel stay."""
    from backend import connecting
    from backend.data_folder import DataFolder
    from backend.settings import load_settings
    from backend.store.database import open_existing_store
    from backend.store.projects import known_project
    from ls_bridge.client import Client
    from ls_bridge.errors import InputError

    settings = load_settings(data_dir=data_dir)
    folder = DataFolder.of(settings)
    engine = open_existing_store(folder)
    client = Client(settings.label_studio_url, settings.api_key)
    with folder.project_lock(project):
        known, found = known_project(engine, project), client.project(project)
        if known.uid != found.uid:
            raise InputError(
                f"Project {project} at {client.url} is not the one in {folder.store_name}. Check LABEL_STUDIO_URL."
            )
        left_open = connecting.disconnect(client, engine, found, settings.of_project(project))
    print(
        f"Project {project} is disconnected, and its settings are as they were. Labels and predictions are untouched."
    )
    if left_open:
        print(f"Tasks left open for one more answer, because the first was a missed canary: {left_open:,}.")


def doctor(project: ProjectId, backend_url: BackendUrl = None, data_dir: DataDir = None) -> None:
    """Test both directions between Label Studio and the backend, and name the setting at fault."""
    from backend.cli.terminal import plain
    from backend.doctor import examine
    from backend.settings import load_settings
    from ls_bridge.client import Client

    settings = load_settings(backend_url=backend_url, data_dir=data_dir)
    healthy = True
    for finding in examine(Client(settings.label_studio_url, settings.api_key), settings, project):
        print(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.check}: {plain(finding.detail)}", flush=True)
        healthy &= finding.ok
    raise typer.Exit(0 if healthy else 1)
