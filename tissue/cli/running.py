"""The commands that take a scenario to a run folder."""

import click

import tissue
from tissue.cli.group import cli, parse_overrides, print_rows, set_option


@cli.command("list")
def list_scenarios() -> None:
    """Show the bundled scenarios."""
    print_rows(tissue.list_scenarios())


@cli.command()
@click.argument("name")
@click.argument("file")
def new(name: str, file: str) -> None:
    """Write a commented copy of a bundled scenario to edit."""
    click.echo(f"Wrote {tissue.new(name, file)}. Edit it, then give it to `tissue check` or `tissue run`.")


@cli.command(short_help="Validate a scenario, and show what would run.")
@click.argument("scenario")
@set_option
def check(scenario: str, overrides: tuple[str, ...]) -> None:
    """Validate a scenario; print what would run and the memory it needs."""
    print_rows(tissue.check(scenario, set=parse_overrides(overrides)))


@cli.command()
@click.argument("scenario")
@click.option("--out", metavar="DIR", help="A new or empty folder.  [default: runs/NAME, numbered if taken]")
@click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="[default: random, and recorded]"
)
@click.option("--threads", type=int, metavar="N", help="They change no result.  [default: every core]")
@set_option
def run(
    scenario: str, out: str | None, seed: int | None, threads: int | None, overrides: tuple[str, ...]
) -> None:
    """Run a scenario into a run folder."""
    result = tissue.run(
        scenario, out=out, seed=seed, threads=threads, set=parse_overrides(overrides), progress=True
    )
    print_rows(result.summary())
