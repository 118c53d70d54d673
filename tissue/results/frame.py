"""One frame of a run, read back: arrays, a table of cells and PyVista meshes."""

import zipfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tissue.errors import TissueError

if TYPE_CHECKING:
    import pandas as pd
    import pyvista as pv

FORMAT = 2  # format 1 has no table of cells
Array = NDArray[Any]


class Frame:
    """`frame["type"]` is an array of the archive, read on first use. Meshes are in µm from the center."""

    def __init__(self, path: Path, scenario: dict[str, Any]) -> None:
        self.path, self.scenario = path, scenario
        self._table = path.with_suffix(".parquet")
        self._arrays: dict[str, Array] = {}
        try:
            with zipfile.ZipFile(path) as archive:
                self.names = [name.removesuffix(".npy") for name in archive.namelist()]
        except zipfile.BadZipFile:
            raise self._damaged(path) from None
        if "format" in self.names and self["format"] > FORMAT:
            raise TissueError(
                f"'{path}' has format {self['format']}; this release reads {FORMAT}. Upgrade Tissue."
            )
        self.time_h, self.spacing_um = float(self["time_h"]), float(self["spacing_um"])
        self.shape: tuple[int, ...] = tuple(scenario["lattice"]["shape"])
        self.field_names = [name.removeprefix("field_") for name in self.names if name.startswith("field_")]

    def __repr__(self) -> str:
        return f"<Frame at {self.time_h:g} h of {self.path.parent.parent}>"

    @staticmethod
    def _damaged(path: Path) -> TissueError:
        return TissueError(f"'{path}' is damaged. Copy it again, or remove that frame to use the others.")

    def __getitem__(self, name: str) -> Array:
        if name not in self.names and name in ("time_h", "spacing_um", "type"):
            raise self._damaged(self.path)
        if name not in self._arrays:
            try:
                with np.load(self.path, allow_pickle=False) as archive:
                    self._arrays[name] = archive[name]
            except (ValueError, zipfile.BadZipFile):
                raise self._damaged(self.path) from None
        return self._arrays[name]

    @property
    def fields(self) -> dict[str, Array]:
        """Each field in its scenario's unit, indexed [x, y, z]."""
        return {name: self[f"field_{name}"] for name in self.field_names}

    @cached_property
    def units(self) -> dict[str, str]:
        """Of each field and state variable that the frame holds."""
        units = {name: self.scenario["fields"][name]["unit"] for name in self.field_names}
        if self._table.exists():
            schema = self._parquet().schema_arrow
            units |= {
                it.name: it.metadata[b"unit"].decode() for it in schema if b"unit" in (it.metadata or ())
            }
        return units

    @property
    def has_lineage(self) -> bool:
        return self._table.exists()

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

    def _parquet(self) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            return pq.ParquetFile(self._table)
        except pa.ArrowInvalid:
            raise self._damaged(self._table) from None

    def _columns(self, names: list[str] | None = None) -> dict[str, Array]:
        if not self._table.exists():
            sites = np.flatnonzero(self["type"] >= 0)
            return {"site": sites} | {key: self[key].ravel()[sites] for key in ("type", "phenotype")}
        with self._parquet() as file:
            table = file.read(names)
        return {name: table[name].to_numpy() for name in table.column_names}

    def by_site(self, name: str) -> Array:
        """A field, a state variable or "lineage", indexed [x, y, z]; NaN where no cell has it."""
        if name in self.field_names:
            return self[f"field_{name}"]
        columns = self._columns(["site", name])
        values = np.full(self.shape, np.nan, np.float64 if name == "lineage" else np.float32)
        values.ravel()[columns["site"]] = columns[name]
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

        columns = self._columns()
        sites, types = columns["site"], columns["type"]
        table: dict[str, Any] = (
            {"cell_id": columns["id"], "lineage": columns["lineage"]} if "id" in columns else {}
        )
        table["type"] = pd.Categorical.from_codes(types, list(self.scenario["types"]))
        table["phenotype"] = pd.Categorical.from_codes(
            self.shared_phenotypes(types, columns["phenotype"]), self.phenotype_names
        )
        positions = self.positions(np.column_stack(np.unravel_index(sites, self.shape)))
        table |= zip(("x_um", "y_um", "z_um"), positions.T, strict=True)
        columns |= {name: values.ravel()[sites] for name, values in self.fields.items()}
        return pd.DataFrame(table | {with_unit(key, unit): columns[key] for key, unit in self.units.items()})

    def cell_mesh(self) -> "pv.PolyData":
        """A point for each living cell. A label is a code, and `field_data` has the names."""
        import pyvista as pv

        cells = self.cells
        points = cells[["x_um", "y_um", "z_um"]].to_numpy().copy()
        mesh = pv.PolyData(points) if len(points) else pv.PolyData()
        for name, column in cells.drop(columns=["x_um", "y_um", "z_um"]).items() if len(points) else ():
            mesh.point_data[name] = (column.cat.codes if column.dtype == "category" else column).to_numpy(
                copy=True
            )
        return self._labeled(mesh)

    def lattice_mesh(self) -> "pv.ImageData":
        """A voxel for each site, with what it holds and every field."""
        import pyvista as pv

        from tissue.lattice.columns import with_unit

        shape, spacing = np.array(self.shape), self.spacing_um
        mesh = pv.ImageData(dimensions=shape + 1, spacing=[spacing] * 3, origin=-shape * spacing / 2)
        arrays = {
            "type": self["type"].astype(np.int16),
            "phenotype": self.shared_phenotypes(self["type"], self["phenotype"]),
            "necrotic": self["necrotic"].astype(np.uint8),
        } | {with_unit(name, self.units[name]): values for name, values in self.fields.items()}
        for name, values in arrays.items():
            mesh.cell_data[name] = values.ravel(order="F")  # VTK counts x fastest
        return self._labeled(mesh)

    def vessel_mesh(self) -> "pv.PolyData":
        """A point for each vessel node and a line for each segment, with all that is known of them."""
        import pyvista as pv

        edges, mesh = self["vessel_edges"], pv.PolyData()
        if len(self["vessel_index"]):
            mesh.points = self.positions(self["vessel_index"])
            mesh.lines = np.column_stack([np.full(len(edges), 2), edges]).ravel()
            for name in self.names:
                group, _, key = name.partition("_")
                if group == "vessel" and key not in ("index", "edges"):
                    mesh.point_data[key] = self[name]
                elif group == "edge" and len(edges):
                    mesh.cell_data[key] = self[name]
        return mesh

    def _labeled(self, mesh: Any) -> Any:
        import vtkmodules.vtkCommonCore as core

        for key, names in (("type_names", self.scenario["types"]), ("phenotype_names", self.phenotype_names)):
            labels = core.vtkStringArray()  # PyVista's own conversion takes ASCII alone
            labels.SetName(key)
            for name in names:
                labels.InsertNextValue(name)
            mesh.GetFieldData().AddArray(labels)
        return mesh
