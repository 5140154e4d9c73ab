"""The `labelproof` command. Each command imports what it needs when it runs, so that all start quickly."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from backend.cli import (
    agree,
    choose,
    connection,
    consensus,
    cost,
    demo,
    drift,
    edits,
    errors,
    export,
    gold,
    guidelines,
    llm,
    noise,
    pilot,
    predict,
    rules,
    serve,
    simulate,
    status,
)
from backend.cli.terminal import plain
from ls_bridge.errors import LabelproofError

app = typer.Typer(
    help="Labels one can trust from Label Studio, for the least human effort.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print a token
)
_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Running the backend": (
        demo.demo,
        serve.serve,
        serve.worker,
        connection.connect,
        connection.disconnect,
        connection.doctor,
    ),
    "Leading a project": (
        status.status,
        choose.set_choices,
        guidelines.guidelines,
        pilot.pilot,
        drift.drift,
        gold.gold,
        errors.errors,
        cost.cost,
        export.export,
        predict.predict,
    ),
    "With or without a backend": (
        agree.agree,
        consensus.consensus,
        edits.edits,
        simulate.simulate,
        rules.rules,
        llm.llm,
        noise.noise,
    ),
}
for heading, commands in _COMMANDS.items():
    for command in commands:
        app.command("set" if command is choose.set_choices else None, rich_help_panel=heading)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"labelproof {version('labelproof')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def _end_quickly() -> None:
    """Python takes a third of a second to pick its modules apart. One collection first closes the store."""
    gc.collect()
    gc.freeze()


def main() -> None:
    gc.set_threshold(20_000)  # at the usual 700, a sixth of a command's time goes on looking for cycles
    atexit.register(_end_quickly)
    try:
        app()
    except LabelproofError as error:
        print(*map(plain, str(error).split("\n")), sep="\n", file=sys.stderr)  # it may quote a file or a server
        sys.exit(2)
    except MemoryError:
        print("There is not enough memory for this input. Give a part of it, or use a larger machine.", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from backend.logs import cause_of
        from backend.store.database import STORE_FAULTS

        if not isinstance(error, STORE_FAULTS):
            raise
        print(f"The store is failing ({cause_of(error)}). Run the command again when it works.", file=sys.stderr)
        sys.exit(2)
