"""The commands that work from a run folder."""

from typing import Any

import click

import tissue
from tissue.cli.group import cli

force_option = click.option("--force", is_flag=True, help="Replace a file that exists.")


@cli.command()
@click.argument("run")
@click.option("--save", metavar="FILE", help="Write a .png, .gif, .mp4 or .html, and open no window.")
@click.option("--time", multiple=True, metavar="TIME", help="Hours, or like '10 day'.  [default: the last]")
@click.option(
    "--color", default="type", metavar="BY", help="type, phenotype, lineage, a field or a variable."
)
@click.option("--hide", multiple=True, metavar="LAYER", help="A cell type, necrotic, vessels, or all cells.")
@click.option("--cut", metavar="HOW", help="corner, x, y, z or none.  [default: corner]")
@click.option("--at", type=float, metavar="UM", help="The cut plane's place, from the lattice's center.")
@click.option("--field", metavar="NAME", help="Draw this field on the cut plane.")
@click.option(
    "--level", type=float, metavar="VALUE", help="Draw the field's isosurface at this value instead."
)
@click.option("--panels", is_flag=True, help="Save a grid: a row for each layer, a column for each --time.")
@force_option
def view(run: str, **options: Any) -> None:
    """Look at a run in 3D, even while it is going, or save a picture, movie or web page."""
    if path := tissue.view(run, **options):
        click.echo(f"Wrote {path}.")


@cli.command()
@click.argument("run")
@click.argument("file")
@click.option(
    "--table", metavar="NAME", help="Like series, transitions or dictionary.  [default: phenotypes]"
)
@force_option
def export(run: str, file: str, table: str | None, force: bool) -> None:
    """Write a run or a sweep as .csv, .parquet or .h5ad (AnnData), or a run as .pvd (ParaView)."""
    click.echo(f"Wrote {tissue.export(run, file, table=table, force=force)}.")


@cli.command()
@click.argument("run")
@click.option("--figures", metavar="DIR", help="Also save each chart there as SVG.")
@force_option
def report(run: str, figures: str | None, force: bool) -> None:
    """Write a run's report.html afresh."""
    click.echo(f"Wrote {tissue.report(run, figures=figures, force=force)}.")
