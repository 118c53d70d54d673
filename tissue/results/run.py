"""A run folder, read back."""

import json
import tomllib
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tissue.errors import TissueError, suggest
from tissue.results.damage import damaged, reading

if TYPE_CHECKING:
    import pandas as pd

    from tissue.results.frame import Frame
    from tissue.scenario.base import Scenario

FORMAT = 1
Time = float | str | None  # hours, or a quantity like "3 day"


def figure(value: Any) -> str:
    """A metric as a person reads it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.6g}" if isinstance(value, float) else f"{value:,}"
    return "never" if value is None else str(value)


def hours(time: float | str) -> float:
    try:
        return float(time)
    except ValueError:
        from tissue.scenario.units import convert

        try:
            return float(convert(time, "h"))
        except ValueError as error:
            raise TissueError(f"'{time}' is not a time: {error}.") from None


class Run:
    """The results in a run folder, which may still be filling."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / "run.json"
        if not path.is_file():
            inside = sorted(str(it.parent) for it in folder.glob("*/run.json"))
            inside += [str(it) for it in folder.parents[:1] if (it / "run.json").is_file()]
            inside += sorted(str(it.parent) for it in folder.glob("runs/*/run.json"))
            hint = f"Did you mean '{inside[0]}'?" if inside else "Name a folder that `tissue run` wrote."
            cause = "it holds no run.json" if folder.is_dir() else "there is no such folder"
            raise TissueError(f"'{folder}' is not a run folder: {cause}. {hint}")
        with reading(path):
            self.info: dict[str, Any] = json.loads(path.read_text("utf-8-sig"))
            newer = self.info["format"] > FORMAT
        if newer:
            problem = f"has format {self.info['format']}, and this release reads {FORMAT}. Upgrade Tissue."
            raise TissueError(f"'{path}' {problem}")
        tables = (self.info.get(key, {}) for key in ("metrics", "seconds", "controllers"))
        if "status" not in self.info or not all(isinstance(it, dict) for it in tables):
            raise damaged(path)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.info.get("metrics", {}))

    @cached_property
    def scenario(self) -> dict[str, Any]:
        """`scenario.toml`, as written."""
        with reading(path := self.folder / "scenario.toml"):
            table = tomllib.loads(path.read_text("utf-8-sig"))
            # What frames are read by. Checking every key, as `settings` does, would load the engine.
            _ = table["model"], table["duration"]
            if "lattice" in table or self.frame_paths:
                _ = table["lattice"]["shape"][2], [it["unit"] for it in table.get("fields", {}).values()]
                for kind in table["types"].values():
                    _ = kind["tumor"], [it["action"] for it in kind["phenotypes"].values()]
        return table

    @cached_property
    def settings(self) -> "Scenario":
        """The same, checked and converted to the engine's units."""
        from tissue.scenario.loading import load

        return load(self.folder / "scenario.toml")

    @property
    def tables(self) -> dict[str, Path]:
        """The file of each table. An unfinished one is a folder of parts."""
        paths = [path.parent for path in self.folder.glob("*.parts/00000000.parquet")]
        paths += [*self.folder.glob("[!.]*.csv"), *self.folder.glob("[!.]*.parquet")]
        return dict(sorted({path.stem: path for path in paths}.items()))

    def path_of(self, name: str) -> Path:
        if name not in (tables := self.tables):
            raise TissueError(f"'{self.folder}' has no table '{name}'. {suggest(name, tables)}")
        return tables[name]

    def table(self, name: str, **options: Any) -> "pd.DataFrame":
        """Any of the `tables`. The `options` go to pandas, like `columns=[...]` for a Parquet table."""
        import pandas as pd

        path = self.path_of(name)
        read = partial(pd.read_csv, skipinitialspace=True) if path.suffix == ".csv" else pd.read_parquet
        if not options:
            with reading(path):
                return read(path)
        try:
            return read(path, **options)
        except ValueError as error:  # the options may be at fault
            raise TissueError(f"'{path}' cannot be read so: {error}") from None

    @property
    def series(self) -> "pd.DataFrame":
        # A spreadsheet that has saved it may have added empty rows and columns.
        series = self.table("series").dropna(how="all", ignore_index=True).filter(regex="^(?!Unnamed: )")
        if "time_h" not in series or not all(kind.kind in "iufb" for kind in series.dtypes):
            raise damaged(self.path_of("series"))
        return series

    @property
    def phenotypes(self) -> "pd.DataFrame":
        return self.table("phenotypes")

    @property
    def transitions(self) -> "pd.DataFrame":
        """What the cells were trained on."""
        return self.table("transitions")

    @property
    def dictionary(self) -> "pd.DataFrame":
        """The role, unit and description of each column of `phenotypes`."""
        import pandas as pd

        if "dictionary" in self.tables:
            with reading(path := self.path_of("dictionary")):
                table = pd.read_csv(path, dtype=str, keep_default_na=False)
                return table.set_index("column")[["role", "unit", "description"]]
        # Runs of the first release have none.
        import pyarrow.dataset

        from tissue.lattice.dictionary import all_columns

        with reading(path := self.path_of("phenotypes")):
            present = pyarrow.dataset.dataset(path, format="parquet").schema.names
        columns = all_columns(self.settings).values()  # type: ignore[arg-type]
        return pd.DataFrame([it for it in columns if it.column in present]).set_index("column")

    @property
    def features(self) -> list[str]:
        """The columns of `phenotypes` that were known before the cell decided."""
        return list(self.dictionary.query("role == 'feature'").index)

    @property
    def comparison(self) -> "pd.DataFrame":
        """The metrics of a dosing run, one row a controller."""
        import pandas as pd

        if "controllers" not in self.info:
            raise TissueError(f"'{self.folder}' has no controllers to compare. Its figures are in `metrics`.")
        return pd.DataFrame.from_dict(self.info["controllers"], orient="index").rename_axis("controller")

    @property
    def frame_paths(self) -> list[Path]:
        """Those that are on disk now, in order."""
        return sorted((self.folder / "frames").glob("[0-9]" * 9 + ".npz"))

    @property
    def times(self) -> list[float]:
        """Of the frames, in hours."""
        paths = self.frame_paths
        step = (
            last.time_h / max(1, int(last.path.stem)) if paths and (last := self.read_frame(paths[-1])) else 0
        )
        return [round(int(path.stem) * step, 6) for path in paths]

    def read_frame(self, path: Path) -> "Frame":
        from tissue.results.frame import Frame

        return Frame(path, self.scenario)

    def frame_number(self, time: Time = None) -> int:
        """Of the frame nearest to `time`, or of the last."""
        if not (times := self.times):
            cause = "Give output.frames_every a period, and run it again."
            if "lattice" not in self.scenario:
                cause = "It is well mixed: its figures are in report.html, and its tables export to .csv."
            elif self.info.get("status") == "running":
                cause = "It is still starting; try again in a moment."
            raise TissueError(f"'{self.folder}' has no frames. {cause}")
        wanted = times[-1] if time is None else hours(time)
        if not 0 <= wanted <= times[-1] + 1e-6:
            raise TissueError(f"'{self.folder}' has frames from 0 to {times[-1]:g} h, not at {wanted:g} h.")
        return min(range(len(times)), key=lambda number: abs(times[number] - wanted))

    def frame(self, time: Time = None) -> "Frame":
        """The tissue at the recorded time nearest to `time`, or at the last."""
        number = self.frame_number(time)
        return self.read_frame(self.frame_paths[number])

    def summary(self) -> dict[str, str]:
        """What `tissue run` prints at the end."""
        figures = {name: figure(value) for name, value in self.metrics.items()}
        if len(compared := self.info.get("controllers", {})) > 1:
            import pandas as pd

            cells = {name: {key: figure(it) for key, it in row.items()} for name, row in compared.items()}
            figures = {"Metrics": pd.DataFrame(cells).fillna("-").to_string(line_width=68)}
        return figures | {
            "Seed": str(self.info["seed"]),
            "Seconds": ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in self.info["seconds"].items()),
            "Results": f"{self.folder}: {', '.join(sorted(path.name for path in self.folder.iterdir()))}",
        }
