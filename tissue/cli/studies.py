"""The commands that take many runs, or go on with one."""

from collections.abc import Callable
from typing import Any

import click

import tissue
from tissue.cli.group import cli, parse_overrides, print_rows, set_option


def _study_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seed", type=click.IntRange(0, 2**62), metavar="N", help="The first.  [default: 1]"),
        click.option("--workers", type=int, metavar="N", help="Local processes.  [default: every core]"),
        click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster's workers instead."),
        click.option("--retrain", is_flag=True, help="Train for each set of values, not once."),
        set_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@cli.command()
@click.argument("scenario")
@click.argument("data", nargs=-1)
@click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
@_study_options
def fit(overrides: tuple[str, ...], **options: Any) -> None:
    """Fit a scenario's free parameters to data, or to its objectives."""
    print_rows(tissue.fit(**options, set=parse_overrides(overrides), progress=True))
