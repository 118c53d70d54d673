"""The commands that take many runs, or go on with one."""

import click

import tissue
from tissue.cli.group import cli, parse_overrides, print_rows, set_option


@cli.command()
@click.argument("scenario")
@click.argument("data", nargs=-1)
@click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="[default: every core]")
@set_option
def fit(
    scenario: str, data: tuple[str, ...], out: str, workers: int | None, overrides: tuple[str, ...]
) -> None:
    """Fit a scenario's free parameters to data."""
    print_rows(
        tissue.fit(scenario, data, out=out, set=parse_overrides(overrides), workers=workers, progress=True)
    )
