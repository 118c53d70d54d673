"""The group that holds the commands, and what they share."""

import shutil
import textwrap
from typing import Any

import click

set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a value, like duration='48 h'."
)


def print_rows(rows: dict[str, str]) -> None:
    """Labels in bold, and their values wrapped beside them. A path is never broken."""
    margin = max(map(len, rows), default=0) + 2
    width = max(30, shutil.get_terminal_size().columns - margin)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    for label, value in rows.items():
        lines = [part for line in value.splitlines() for part in wrapper.wrap(line)]
        click.echo(click.style(label.ljust(margin), bold=True) + f"\n{' ' * margin}".join(lines))


def parse_overrides(overrides: tuple[str, ...]) -> dict[str, Any]:
    from tissue.scenario.loading import parse_override

    return dict(map(parse_override, overrides))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tissue-sim")
def cli() -> None:
    """Agent-based 3D tissue simulation. SCENARIO is a TOML file or a bundled name."""
