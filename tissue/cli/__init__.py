"""The `tissue` command."""

import io
import sys

import click

import tissue
from tissue.cli import running, studies, validation, viewing  # noqa: F401  (importing a module adds its commands)
from tissue.cli.group import cli


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no µ
    try:
        cli(prog_name="tissue")
    except (tissue.TissueError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
