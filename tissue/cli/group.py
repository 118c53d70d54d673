"""The group that holds the commands, and what they share."""

from typing import Any

import click

set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a value, like duration='48 h'."
)


def print_rows(rows: dict[str, str]) -> None:
    from tissue.console import print_table

    print_table(rows)


def parse_overrides(overrides: tuple[str, ...]) -> dict[str, Any]:
    from tissue.scenario.loading import parse_override

    return dict(map(parse_override, overrides))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tissue-sim")
def cli() -> None:
    """Agent-based 3D tissue simulation. SCENARIO is a TOML file or a bundled name."""
