"""`labelproof serve` and `worker`."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from backend.cli.options import DataDir


def serve(
    host: Annotated[
        str | None, typer.Option(help="Where to listen. Off loopback, a password is needed.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="9090")] = None,
    data_dir: DataDir = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the jobs to `labelproof worker`.")] = False,
) -> None:
    """Run the backend, its worker and the dashboard, until Ctrl-C."""
    from backend.data_folder import DataFolder
    from backend.logs import start_logging
    from backend.oversight.canaries import NOTICE
    from backend.service import running_backend, stop_on_signals
    from backend.settings import load_settings
    from backend.web.access import needs_password

    settings = load_settings(host=host, port=port, data_dir=data_dir)
    folder = DataFolder.of(settings)
    start_logging()
    stop_on_signals()
    with suppress(KeyboardInterrupt), running_backend(settings, with_worker=not no_worker) as url:
        lines = [
            f"labelproof serves Label Studio at {settings.label_studio_url}, with its data in {folder.store_name}.",
            f"In a project, open Settings → Model → Connect Model and give the address {settings.backend_url or url}",
        ]
        if needs_password(settings):
            source = "LABELPROOF_PASSWORD" if settings.password else folder.password
            lines.append(f"Choose Basic Authentication there, with any user name and the password in {source}")
        source = "LABELPROOF_DASHBOARD_PASSWORD" if settings.dashboard_password else folder.dashboard_password
        lines.append(f"The dashboard is at {url}/dashboard/ with any user name and the password in {source}")
        if any(own.canary_rate for own in (settings.defaults, *settings.project.values())):
            lines.append(NOTICE)
        print("\n".join(lines), flush=True)
        while True:
            time.sleep(3600)


def worker(data_dir: DataDir = None) -> None:
    """Share the projects with the other machines on one PostgreSQL and Redis, until Ctrl-C."""
    from backend.logs import start_logging
    from backend.service import running_worker, stop_on_signals
    from backend.settings import load_settings
    from backend.store.postgres import describe

    settings = load_settings(data_dir=data_dir)
    start_logging()
    stop_on_signals()
    with suppress(KeyboardInterrupt), running_worker(settings):
        print(f"labelproof works on the projects in {describe(settings.database_url)}.", flush=True)
        while True:
            time.sleep(3600)
