"""What the tasks of `tissue fit prostate` share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from tissue.dosing.model import write_table
from tissue.scenario.base import Progress
from tissue.tables import spreadsheet_safe
from tissue.workers import Workers
from tissue_models.prostate.methods import Forecast, forecast
from tissue_models.prostate.prior import Prior
from tissue_models.prostate.records import Note, Record
from tissue_models.prostate.settings import Prostate

Result = TypeVar("Result")
Rows = dict[str, str]


@dataclass
class Job:
    settings: Prostate
    records: list[Record]
    notes: list[Note]
    prior: Prior
    out: Path
    workers: Workers
    progress: Progress

    @property
    def seed(self) -> int:
        """The same for every patient, so that nobody's result depends on who else is in the cohort."""
        return self.settings.seed or 0

    def forecast(self, record: Record, method: str) -> Forecast:
        observed = self.settings.analysis.schedule == "observed"
        return forecast(record, self.prior, method, observed=observed, seed=self.seed)

    def each(self, stage: str, work: Callable[[Record], Result]) -> list[Result]:
        lock, done = threading.Lock(), [0]

        def counted(record: Record) -> Result:
            result = work(record)
            with lock:
                done[0] += 1
                self.progress(stage, done[0], len(self.records))
            return result

        self.progress(stage, 0, len(self.records))
        return self.workers.map(counted, self.records)

    def write(self, name: str, rows: Any) -> None:
        table = pd.DataFrame(rows)
        for column in table.select_dtypes(exclude=["number", "bool"]):
            table[column] = table[column].map(lambda it: spreadsheet_safe(it) if isinstance(it, str) else it)
        write_table(table, self.out / f"{name}.csv")
