"""The `labelproof` command. Each command imports what it needs when it runs, so that all start quickly."""

import importlib
import pkgutil
import sys

import typer

from backend.cli import agree, choose, connection, consensus, demo, noise, pilot, serve, status
from ls_bridge.errors import LabelproofError

app = typer.Typer(
    help="Labels one can trust from Label Studio, for the least human effort.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print a token
)
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(connection.connect)
app.command()(connection.disconnect)
app.command()(connection.doctor)
app.command()(status.status)
app.command("set")(choose.set_choices)
app.command()(pilot.pilot)
app.command()(agree.agree)
app.command()(consensus.consensus)
app.command()(noise.noise)
for found in pkgutil.iter_modules(__path__):
    for command in getattr(importlib.import_module(f"{__name__}.{found.name}"), "COMMANDS", ()):
        app.command()(command)


def main() -> None:
    try:
        app()
    except LabelproofError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
