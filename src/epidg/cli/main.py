"""The subcommands and their options."""

import os
import sys
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from epidg import __version__, project
from epidg.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app(prog_name="epidg")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Domain generalization, from raw data to finished tables."""
    if version:
        print(f"epidg {__version__}")
        raise typer.Exit


@app.command()
def init(directory: Path) -> None:
    """Start a project in DIRECTORY, with the stock studies."""
    from epidg.cli.init import create

    create(directory)


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY]... [SNAKEMAKE FLAG]...")
    ] = None,
) -> None:
    """Run the named studies, whatever they cost, or all that this machine can."""
    _enter_project()
    arguments = arguments or []
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    flags = arguments[len(names) :]
    studies = project.study_files()
    names += [word for word in flags if word in studies]  # `epidg run -n vlcs`
    flags = [word for word in flags if word not in studies]
    targets = [str(project.RESULTS / _study(name) / "table.md") for name in names]
    if not any(flag.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for flag in flags):
        flags = ["--cores", "all", *flags]
    targets += [str(project.PAGE)] if targets else []
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *targets, *flags])


@app.command()
def status(json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False) -> None:
    """Show what is done, running, failed or left out, and why."""
    _enter_project()
    from epidg.cli.status import show

    show(json)


@app.command()
def check(study: str) -> None:
    """Check a study and its data, without training or downloading anything."""
    _enter_project()
    name = _study(study)
    from epidg.cli.check import examine

    examine(name)


def _enter_project() -> None:
    """Commands work from any folder inside a project."""
    here = Path.cwd()
    os.chdir(next((d for d in (here, *here.parents) if (d / project.STUDIES).is_dir()), here))


def _study(word: str) -> str:
    """A study's name, or its file as the shell completes it."""
    return project.study_file(Path(word).stem if word.endswith((".yaml", ".yml")) else word).stem
