"""A sweep's runs gathered into tables, and a finished sweep read back."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from tissue.errors import TissueError
from tissue.lattice.columns import with_unit
from tissue.results.folder import read_info
from tissue.results.run import Run
from tissue.studies.spans import as_numbers
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.folder import read_sweep, run_folder


def run_info(folder: Path) -> dict[str, Any]:
    try:
        return read_info(folder)
    except TissueError:
        return {"status": "missing"}


def shown(value: Any) -> Any:
    """A value as one cell of a table."""
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value


def gather(folder: Path, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`runs.csv`, and the metrics of the complete runs by run, level, sample, seed and controller."""
    columns = {key: [shown(point.values[key]) for point in design.points] for key in design.keys}
    for key in design.keys:
        if (numbers := as_numbers(columns[key])) and numbers[1]:
            columns[with_unit(key, numbers[1])] = numbers[0]
    runs, figures, errors = [], [], []
    metrics: dict[tuple[Any, ...], dict[str, Any]] = {}
    for number, point, seed in design.runs():
        info, place = run_info(folder / run_folder(number)), (number - 1) % len(design.points)
        runs.append({"run": number, "folder": run_folder(number), "status": info["status"], "seed": seed})
        runs[-1] |= {name: column[place] for name, column in columns.items()}
        arms = (info.get("controllers") or {"": info["metrics"]}) if info["status"] == "complete" else {}
        if len(arms) == 1:  # a lattice run has more to tell than its one controller's row
            arms = {name: info["metrics"] | row for name, row in arms.items()}
        figures.append(
            {
                f"{arm}.{name}" if len(arms) > 1 else name: it
                for arm, row in arms.items()
                for name, it in row.items()
            }
        )
        errors.append(info.get("error") if info["status"] == "failed" else None)
        metrics |= {
            (number, point.level, point.sample, seed, arm * (len(arms) > 1)): row for arm, row in arms.items()
        }
    table, outputs = pd.DataFrame(runs), pd.DataFrame(figures, dtype=object)
    outputs.columns = [f"metric_{name}" if name in (*table, "error") else name for name in outputs]
    names = ["run", "level", "sample", "seed", "controller"]
    long = pd.DataFrame(list(metrics.values()), index=pd.MultiIndex.from_tuples(list(metrics), names=names))
    return table.join(outputs).assign(error=errors), long.apply(pd.to_numeric, errors="coerce").astype(float)


class Sweep:
    """The results in a sweep's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.info = folder, read_sweep(folder)

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r})"

    def table(self, name: str) -> pd.DataFrame:
        """`summary`, `dose_response`, `survival`, `events` or `sensitivity`."""
        return pd.read_csv(self.folder / f"{name}.csv")

    @property
    def runs(self) -> pd.DataFrame:
        return self.table("runs")

    def run(self, number: int) -> Run:
        return Run(self.folder / run_folder(number))

    def summary(self) -> dict[str, str]:
        """What `tissue sweep` prints at the end."""
        counts = ", ".join(f"{count:,} {status}" for status, count in self.info["runs"].items())
        names = sorted(path.name for path in self.folder.iterdir() if not path.name.startswith("."))
        return {"Runs": counts} | self.info["notes"] | {"Results": f"{self.folder}: {', '.join(names)}"}
