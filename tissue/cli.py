"""The `tissue` command."""

import io
import sys
from typing import Any

import click

import tissue

_set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a value, like duration='48 h'."
)


def _print(rows: dict[str, str]) -> None:
    from tissue.console import print_table

    print_table(rows)


def _parse(overrides: tuple[str, ...]) -> dict[str, Any]:
    from tissue.scenario.loading import parse_override

    return dict(map(parse_override, overrides))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tissue-sim")
def cli() -> None:
    """Agent-based 3D tissue simulation. SCENARIO is a TOML file or a bundled name."""


@cli.command("list")
def list_scenarios() -> None:
    """Show the bundled scenarios."""
    _print(tissue.list_scenarios())


@cli.command()
@click.argument("name")
@click.argument("file")
def new(name: str, file: str) -> None:
    """Write a commented copy of a bundled scenario to edit."""
    click.echo(f"Wrote {tissue.new(name, file)}. Edit it, then give it to `tissue check` or `tissue run`.")


@cli.command()
@click.argument("scenario")
@_set_option
def check(scenario: str, overrides: tuple[str, ...]) -> None:
    """Validate a scenario; print what would run and the memory it needs."""
    _print(tissue.check(scenario, set=_parse(overrides)))


@cli.command()
@click.argument("scenario")
@click.option("--out", metavar="DIR", help="A new or empty folder.  [default: runs/NAME, numbered if taken]")
@click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="[default: random, and recorded]"
)
@click.option("--threads", type=int, metavar="N", help="They change no result.  [default: every core]")
@_set_option
def run(
    scenario: str, out: str | None, seed: int | None, threads: int | None, overrides: tuple[str, ...]
) -> None:
    """Run a scenario into a run folder."""
    result = tissue.run(scenario, out=out, seed=seed, threads=threads, set=_parse(overrides), progress=True)
    _print(result.summary())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no µ
    try:
        cli(prog_name="tissue")
    except (tissue.TissueError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
