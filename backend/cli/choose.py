"""`labelproof set`."""

from typing import Annotated

import typer

from backend.cli.options import DataDir, ProjectId


def set_choices(
    project: ProjectId,
    choices: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Such as canary_rate=5%.", show_default=False)
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Change a running project's canary rate, reviewers, hourly rate and the like, or show them."""
    import msgspec

    from backend.choices import load_choices, save_choices
    from backend.cli.projects import open_project
    from backend.cli.terminal import plain
    from backend.oversight.canaries import NOTICE
    from ls_bridge.errors import InputError

    opened = open_project(project, data_dir)
    if stray := next((choice for choice in choices or () if "=" not in choice), None):
        raise InputError(f"Write each choice as NAME=VALUE with no spaces, not {stray!r}.")
    typed = dict(choice.split("=", 1) for choice in choices or ())
    if typed:
        save_choices(opened.engine, opened.project, typed)
        opened.wake_worker()
    now = load_choices(opened.engine, opened.project, opened.settings)
    for name, value in msgspec.structs.asdict(now).items():
        print(plain(f"{name} = {msgspec.json.encode(value).decode()}"))
    if "canary_rate" in typed and now.canary_rate:
        print(f"\n{NOTICE}")
