"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ProjectId = Annotated[
    int,
    typer.Option("--project", min=1, max=10**18, help="The project's number, as in its address.", show_default=False),
]
DataDir = Annotated[Path | None, typer.Option(help="The backend's data folder.", show_default="your user data folder")]
BackendUrl = Annotated[
    str | None,
    typer.Option(help="The address at which Label Studio reaches the backend.", show_default="where it listens"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
