"""One frame of a run, read back: arrays and a table of cells."""

import zipfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tissue.errors import TissueError, suggest
from tissue.results.damage import reading

if TYPE_CHECKING:
    import pandas as pd

    from tissue.results.frame_cells import CellStore

FORMAT = 2  # format 1 has no table of cells
Array = NDArray[Any]
_ALWAYS = ("time_h", "spacing_um", "type", "phenotype", "necrotic")


class Frame:
    """`frame["type"]` is an array of the archive, read on first use."""

    def __init__(self, path: Path, scenario: dict[str, Any]) -> None:
        self.path, self.scenario = path, scenario
        self._arrays: dict[str, Array] = {}
        self.shape: tuple[int, ...] = tuple(scenario["lattice"]["shape"])
        with reading(path):
            with zipfile.ZipFile(path) as archive:
                self.names = [name.removesuffix(".npy") for name in archive.namelist()]
            if "format" in self.names and self["format"] > FORMAT:
                raise TissueError(
                    f"'{path}' has format {self['format']}; this release reads {FORMAT}. Upgrade Tissue."
                )
            self.time_h, self.spacing_um = float(self["time_h"]), float(self["spacing_um"])
        self.field_names = [name.removeprefix("field_") for name in self.names if name.startswith("field_")]
        if not set(self.field_names) <= set(scenario.get("fields", ())):
            raise self._misfit()

    def __repr__(self) -> str:
        return f"<Frame at {self.time_h:g} h of {self.path.parent.parent}>"

    def _misfit(self) -> TissueError:
        scenario = self.path.parent.parent / "scenario.toml"
        return TissueError(f"'{self.path}' does not fit '{scenario}'. Put back the one that the run wrote.")

    def __getitem__(self, name: str) -> Array:
        if name not in self.names and name not in _ALWAYS:
            raise TissueError(f"'{self.path}' has no array '{name}'. {suggest(name, self.names)}")
        if name not in self._arrays:
            with reading(self.path), np.load(self.path, allow_pickle=False) as archive:
                values = archive[name]
            if name == "type" and (values.shape != self.shape or values.max() >= len(self.scenario["types"])):
                raise self._misfit()
            self._arrays[name] = values
        return self._arrays[name]

    @property
    def fields(self) -> dict[str, Array]:
        """Each field in its scenario's unit, indexed [x, y, z]."""
        return {name: self[f"field_{name}"] for name in self.field_names}

    @cached_property
    def _store(self) -> "CellStore | None":
        from tissue.results.frame_cells import find_cells

        return find_cells(self.path, self.time_h, empty=self["type"].max() < 0)

    @property
    def has_states(self) -> bool:
        """Whether it has ids, lineages and state variables too. Frames of format 1 have none."""
        return self._store is not None

    @property
    def units(self) -> dict[str, str]:
        """Of each field and state variable that the frame holds."""
        states = {key: unit for key, (_, unit) in self._store.states.items()} if self._store else {}
        return {name: self.unit(name) for name in self.field_names} | states

    def unit(self, name: str) -> str:
        return str(self.scenario["fields"][name]["unit"] if name in self.field_names else self.units[name])

    @property
    def phenotype_names(self) -> list[str]:
        return list({name: None for kind in self.scenario["types"].values() for name in kind["phenotypes"]})

    def shared_phenotypes(self, types: Array, phenotypes: Array) -> Array:
        """Each cell's place in `phenotype_names`, from its type and its place in that type's list."""
        kinds, names = self.scenario["types"].values(), self.phenotype_names
        places = np.full((len(kinds) + 1, 17), -1, np.int16)
        for code, kind in enumerate(kinds):
            places[code, : len(kind["phenotypes"])] = list(map(names.index, kind["phenotypes"]))
        return places[types, phenotypes]

    def by_site(self, name: str) -> Array:
        """A field, a state variable or "lineage", indexed [x, y, z]; NaN where no cell has it."""
        from tissue.results.frame_cells import POSITION, site_numbers

        if name in self.field_names:
            return self[f"field_{name}"]
        if not self._store or name not in (known := [*self.units, "lineage"]):
            known = known if self._store else self.field_names
            raise TissueError(f"'{self.path}' has no '{name}'. {suggest(name, known)}")
        column = self._store.states.get(name, [name])[0]
        table = self._store.read([*POSITION, column])
        values = np.full(self.shape, np.nan, np.float64 if name == "lineage" else np.float32)
        values.ravel()[site_numbers(table, self["type"].shape, self.spacing_um)] = table[column].to_numpy()
        return values

    def core(self) -> list[int]:
        """The site in the middle of the necrotic sites, else of the tumor, else of the lattice."""
        tumor = np.array([kind["tumor"] for kind in self.scenario["types"].values()] + [False])
        sites = self["necrotic"] if self["necrotic"].any() else tumor[self["type"]]
        if not sites.any():
            return [side // 2 for side in self.shape]
        totals = (np.cumsum(sites.sum(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
        return [int(np.searchsorted(total, total[-1] / 2)) for total in totals]

    def positions(self, indices: Array) -> Array:
        """The centers of sites in µm, from their [x, y, z] rows."""
        return ((indices - (np.array(self.shape) - 1) / 2) * self.spacing_um).astype(np.float32)

    @property
    def cells(self) -> "pd.DataFrame":
        """A row for each living cell, with its state and the fields at its site."""
        import pandas as pd

        from tissue.lattice.columns import with_unit
        from tissue.results.frame_cells import POSITION, site_numbers

        labels = {"type": list(self.scenario["types"]), "phenotype": self.phenotype_names}
        if store := self._store:
            own = [column for key, (column, _) in store.states.items() if key not in self.field_names]
            stored = store.read(["cell_id", "lineage", *labels, *POSITION, *own])
            sites, table = site_numbers(stored, self["type"].shape, self.spacing_um), stored.to_pandas()
            table = table.assign(**{key: table[key].cat.set_categories(it) for key, it in labels.items()})
        else:
            sites = np.flatnonzero(self["type"] >= 0)
            types, phenotypes = (self[key].ravel()[sites] for key in labels)
            codes = {"type": types, "phenotype": self.shared_phenotypes(types, phenotypes)}
            table = pd.DataFrame({key: pd.Categorical.from_codes(codes[key], labels[key]) for key in labels})
            table[list(POSITION)] = self.positions(np.column_stack(np.unravel_index(sites, self.shape)))
        for name, values in self.fields.items():
            table[with_unit(name, self.units[name])] = values.ravel()[sites]
        return table

    def meshes(self) -> dict[str, Any]:
        """The "cells", "lattice" and "vessels" for PyVista, in µm from the lattice's center."""
        from tissue.results.meshes import cell_mesh, lattice_mesh, vessel_mesh

        return {"cells": cell_mesh(self), "lattice": lattice_mesh(self), "vessels": vessel_mesh(self)}
