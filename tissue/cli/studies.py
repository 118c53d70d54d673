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
@click.argument("run")
@click.option("--out", metavar="DIR", help="Fork into this new folder, and leave RUN as it is.")
@click.option("--threads", type=int, metavar="N", help="They change no result.  [default: every core]")
@set_option
def resume(overrides: tuple[str, ...], **options: Any) -> None:
    """Go on with a run, lengthen it, or fork it with another treatment."""
    print_rows(tissue.resume(**options, set=parse_overrides(overrides), progress=True).summary())


@cli.command()
@click.argument("scenario")
@click.option("--out", metavar="DIR", required=True, help="A new folder, or this sweep's own to finish it.")
@click.option(
    "--vary", multiple=True, metavar="KEY=A,B,...", help="Values, or a range: LOW..HIGH[:log][:POINTS]."
)
@click.option("--replicates", type=int, default=1, metavar="N", help="Seeds for each set of values.")
@click.option("--samples", type=int, metavar="N", help="Of the ranges that have no POINTS.")
@click.option(
    "--method", default="lhs", metavar="NAME", help="Of sampling: lhs (default), sobol or saltelli."
)
@click.option("--shard", metavar="I/N", help="Run only the Ith of N parts, counted from 1.")
@click.option("--measure", "measures", multiple=True, metavar="NAME", help="A metric to analyze and draw.")
@click.option("--dose", metavar="KEY", help="The key of dose-response curves.  [default: one named dose]")
@_study_options
def sweep(vary: tuple[str, ...], overrides: tuple[str, ...], **options: Any) -> None:
    """Run a scenario over a grid or sample of values, and over seeds."""
    varied: dict[str, str] = {}
    for text in vary:
        key, equals, values = map(str.strip, text.partition("="))
        if not (key and equals) or key in varied:
            raise tissue.TissueError(f"--vary takes KEY=A,B,... once for each key, not '{text}'.")
        varied[key] = values
    print_rows(tissue.sweep(**options, vary=varied, set=parse_overrides(overrides), progress=True).summary())


@cli.command()
@click.argument("scenario")
@click.argument("data", nargs=-1)
@click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
@_study_options
def fit(overrides: tuple[str, ...], **options: Any) -> None:
    """Fit a scenario's free parameters to data, or to its objectives."""
    print_rows(tissue.fit(**options, set=parse_overrides(overrides), progress=True))
