"""The `tissue` command."""

import atexit
import gc
import io
import sys

import click

import tissue
from tissue.cli import running, studies, validation, viewing  # noqa: F401  (importing a module adds its commands)
from tissue.cli.group import cli


def main() -> None:
    # Searching the libraries' objects for garbage, as they load and at exit, would take two seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no µ
    try:
        cli(prog_name="tissue")
    except (tissue.TissueError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
