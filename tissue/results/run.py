"""A run folder, read back."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def _figure(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "never" if value is None else f"{value:,.6g}" if isinstance(value, float) else f"{value:,}"


class Run:
    """The results in a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info: dict[str, Any] = json.loads((folder / "run.json").read_text("utf-8"))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.info["metrics"])

    @property
    def series(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_csv(self.folder / "series.csv")

    @property
    def phenotypes(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.folder / "phenotypes.parquet")

    @property
    def comparison(self) -> "pd.DataFrame":
        """The metrics of a dosing run, one row a controller."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.info["controllers"], orient="index").rename_axis("controller")

    def summary(self) -> dict[str, str]:
        """What `tissue run` prints at the end."""
        figures = {name: _figure(value) for name, value in self.metrics.items()}
        if len(compared := self.info.get("controllers", {})) > 1:
            import pandas as pd

            cells = {name: {key: _figure(it) for key, it in row.items()} for name, row in compared.items()}
            figures = {"Metrics": pd.DataFrame(cells).fillna("-").to_string(line_width=68)}
        return figures | {
            "Seed": str(self.info["seed"]),
            "Seconds": ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in self.info["seconds"].items()),
            "Results": f"{self.folder}: {', '.join(sorted(path.name for path in self.folder.iterdir()))}",
        }
