"""What a worker does for a fit: one run, in memory, read at the times measured."""

from typing import Any, NamedTuple

import numpy as np

from tissue.errors import SolverError
from tissue.kernels import Array
from tissue.scenario.loading import validate
from tissue.studies.pool import Job
from tissue.workers import Workers


class Course(NamedTuple):
    """`values` has a row a time and a column an output."""

    values: Array
    metrics: dict[str, Any]


def simulate(job: Job, workers: Workers) -> Course:
    """A time between two ticks is interpolated. A run that an event has stopped keeps its last values."""
    times_h, outputs = job.details
    settings = validate(job.table)
    model = settings.build(workers, lambda stage, done, total: None)
    wanted = (np.array(times_h) / settings.time_step).round(9)
    needed = {*np.floor(wanted).tolist(), *np.ceil(wanted).tolist()}
    rows = {}
    model.start()
    while True:
        if model.tick in needed or not model.running:
            row = model.observe()
            rows[model.tick] = [row[name] for name in outputs]
        if not model.running:
            break
        model.step()
    seen = np.array(list(rows.values()), float)
    if not np.isfinite(seen).all():
        raise SolverError("an output is not a finite number.")
    values = np.array([np.interp(wanted, list(rows), column) for column in seen.T])
    return Course(values.T.reshape(len(wanted), len(outputs)), model.metrics())
