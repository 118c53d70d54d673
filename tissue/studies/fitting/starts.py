"""Making each run start at the size first measured.

A ball of sites, or one that is partly filled, is not quite as large as the radius that it was given. So the
keys of `fit.start` are corrected until the run's own first row shows what was measured.
"""

import numpy as np

from tissue.scenario.studies import listed
from tissue.scenario.units import split
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.problem import Problem
from tissue.studies.pool import Failure
from tissue.studies.spans import written

ROUNDS = 6
CLOSE = 0.003


def match_starts(problem: Problem, data: Data) -> None:
    pending = [(group, np.inf, dict(group.overrides)) for group in data.groups if group.first]
    for _ in range(ROUNDS):
        courses = problem.courses([(problem.guess, group, np.zeros(1)) for group, _, _ in pending])
        unsettled = []
        for (group, least, best), course in zip(pending, courses, strict=True):
            seen = (
                {} if isinstance(course, Failure) else dict(zip(data.outputs, course.values[0], strict=True))
            )
            ratios = {
                name: size / seen[name] for name, size in group.first.items() if size * seen.get(name, 0) > 0
            }
            error = max((abs(it - 1) for it in ratios.values()), default=np.inf)
            if error < least:
                least, best = error, dict(group.overrides)
            if not CLOSE < error < np.inf:
                group.overrides = best
                continue
            for name, ratio in ratios.items():
                for key in listed(problem.fit.start[name]):
                    number, unit = split(group.overrides[key])
                    group.overrides[key] = written(float(f"{number * ratio:.6g}"), unit)
            unsettled.append((group, least, best))
        pending = unsettled
    for group, _, best in pending:
        group.overrides = best
