"""`labelproof demo`."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def demo(
    data: Annotated[
        Path | None,
        typer.Option(help="Your own texts: a CSV file with the columns text and label.", show_default=False),
    ] = None,
    answers: Annotated[int, typer.Option(min=0, help="How many answers the simulated annotators give.")] = 300,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Label Studio's port, if it is free.")] = 8080,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where the demo keeps its data.", show_default="a folder in your user data")
    ] = None,
) -> None:
    """Start a real Label Studio and the backend on loopback, with a project that is partly labelled."""
    from platformdirs import user_data_path
    from rich.console import Console

    from backend.demo.label_studio import LEAD, PASSWORD
    from backend.demo.run import material, running_demo
    from backend.service import stop_on_signals
    from backend.settings import load_settings

    texts = material(data)
    path = (data_dir or user_data_path("labelproof-demo")).expanduser().resolve()
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    stop_on_signals()
    console.print("Setting up the demo. It takes a few minutes; Ctrl-C stops it.")
    with (
        suppress(KeyboardInterrupt),
        running_demo(
            texts, path, port=port, encoder=load_settings().encoder, answers=answers, console=console
        ) as ready,
    ):
        number = ready.project.id
        lines = [
            "",
            f"Project   {ready.settings.label_studio_url}/projects/{number}/data   (press Label All Tasks)",
            f"Panel     {ready.status.panel}",
            f"Boxes     {ready.boxes}   (the panel of a second project)",
            f"Login     {LEAD}",
            f"Password  {PASSWORD}",
            f"Backend   {ready.settings.backend_url}",
            f"Dashboard {ready.settings.backend_url}/dashboard/   (any user name, and the same password)",
            f"Status    labelproof status --project {number} --data-dir {shlex.quote(str(path))}",
            "",
            *(f"{person.name} is flagged. {person.evidence}" for person in ready.status.annotators if person.flagged),
            *ready.status.problems,
            "The demo is ready. Ctrl-C stops it, and your labels are kept for its next start.",
        ]
        console.print("\n".join(lines))
        while True:
            time.sleep(3600)
    console.print("Stopped.")
