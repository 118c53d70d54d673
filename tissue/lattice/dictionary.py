"""The data dictionary: each column of the phenotype dataset, with its role, unit and meaning."""

from typing import Literal, NamedTuple

from tissue.errors import require_known
from tissue.lattice.columns import state_names
from tissue.lattice.settings import LatticeScenario, Variable

ALWAYS = ("time_h", "cell_id", "type", "sampled", "weight")

_COUNTERS = {
    "age": "Time since the run began, or since the cell's birth or last division",
    "divisions": "Divisions of the cell and its ancestors",
    "division_delay": "Time for which a due division has been held back",
}


class Column(NamedTuple):
    """A feature is known before the cell decides. An outcome is the decision, or follows from it."""

    column: str
    role: Literal["key", "feature", "outcome", "sampling"]
    unit: str
    description: str


def phenotype_names(settings: LatticeScenario) -> list[str]:
    return list({name: None for kind in settings.types.values() for name in kind.phenotypes})


def _meaning(key: str, variable: Variable) -> str:
    source = variable.source
    meanings = {
        "field": f"The field {source} at the cell's site",
        "pathway": f"An output of the pathway {source}, in that pathway's own units",
        "relative": f"ln({source} / its mean over the living cells)",
        "timer": f"Time for which the timer's condition on {source} has held",
        "neighbors": f"Neighboring sites of 26 that are {source or 'living tissue cells'}",
        "crowding": "The share of neighboring sites that are not empty",
    }
    return meanings.get(variable.kind) or _COUNTERS.get(key, "A variable of the cell")


def all_columns(settings: LatticeScenario) -> dict[str, Column]:
    """By what each holds: `state.KEY`, `open.PHENOTYPE`, or a fixed name."""
    names = state_names(settings)
    variables = {key: it for name in settings.types for key, it in settings.variables(name).items()}

    def fixed(*columns: Column) -> dict[str, Column]:
        # A state variable keeps its name, whatever it is called.
        return {
            it.column: it._replace(column=it.column + "_" * (it.column in names.values())) for it in columns
        }

    return {
        **fixed(
            Column("time_h", "key", "h", "When the cell sensed and decided"),
            Column("cell_id", "key", "", "Never reused. A dividing cell keeps its id"),
            Column("parent_id", "key", "", "The mother's id, or -1 for a starting cell"),
            Column("type", "feature", "", "The cell's type"),
            *(
                Column(f"{a}_um", "feature", "µm", f"{a} of the site, from the lattice's center")
                for a in "xyz"
            ),
        ),
        **{
            f"state.{key}": Column(names[key], "feature", it.unit, _meaning(key, it))
            for key, it in variables.items()
        },
        **fixed(
            Column("phenotype", "outcome", "", "The action that the cell chose"),
            Column("q", "outcome", "", "The value of that action under the policy"),
            Column("reward", "outcome", "", "Its immediate reward"),
            Column("divided", "outcome", "", "Whether the cell divided in the next time step"),
            Column("fate", "outcome", "", "What became of it in that step; null at the last time"),
            Column("lineage", "key", "", "The id of the ancestor that had no mother"),
        ),
        **{
            f"open.{name}": column
            for name in phenotype_names(settings)
            for column in fixed(
                Column(f"open_{name}", "feature", "", f"Whether the cell could choose {name}")
            ).values()
        },
        **fixed(
            Column("sampled", "sampling", "", "Whether the row is part of a regular snapshot"),
            Column("weight", "sampling", "", "How many decisions of the whole run the row stands for"),
        ),
    }


def _spellings(key: str, column: Column) -> set[str]:
    """How `output.columns` may name a column: as it is written, without its unit, or all of `open`."""
    return {column.column, "open" if key.startswith("open.") else key.removeprefix("state.")}


def chosen_columns(settings: LatticeScenario) -> dict[str, Column]:
    wanted, events = settings.output.columns, settings.output.events
    return {
        key: column
        for key, column in all_columns(settings).items()
        if (wanted is None or key in ALWAYS or _spellings(key, column) & set(wanted))
        and (events or key not in ("divided", "fate"))
    }


def check_output(settings: LatticeScenario) -> None:
    for name in settings.output.fields or ():
        require_known(name, settings.fields, "field", "output.fields")
    if settings.output.columns:
        known = [name for item in all_columns(settings).items() for name in sorted(_spellings(*item))]
        for name in settings.output.columns:
            require_known(name, known, "column", "output.columns")
