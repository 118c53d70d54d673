"""The command that holds learners against reference curves."""

import click

from tissue.cli.group import cli, parse_overrides, print_rows, set_option
from tissue.studies import validation


@cli.command()
@click.argument("scenario")
@click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
@click.option("--seeds", type=click.IntRange(1, 1000), default=5, metavar="N", help="[default: 5]")
@click.option("--threads", type=int, metavar="N", help="They change no result.  [default: every core]")
@set_option
def validate(scenario: str, out: str, seeds: int, threads: int | None, overrides: tuple[str, ...]) -> None:
    """Compare seven learners on a scenario's reference curves."""
    changes = parse_overrides(overrides)
    print_rows(
        validation.validate(scenario, out=out, seeds=seeds, threads=threads, set=changes, progress=True)
    )
