"""Training once for a whole study."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tissue.scenario.base import Progress, Scenario
from tissue.scenario.loading import values_seen
from tissue.workers import Workers


class Training(NamedTuple):
    """The overrides that every run gets, and the record of what they do."""

    overrides: dict[str, Any]
    policy: str
    retrained_for: list[str]

    def __str__(self) -> str:
        if self.policy == "retrained":
            return f"trained anew for each value of {', '.join(self.retrained_for)}"
        return "trained once, and held fixed" if self.policy == "fixed" else "nothing is trained"


def hold_training(
    settings: Scenario,
    keys: Collection[str],
    folder: Path,
    progress: Progress,
    *,
    workers: Workers,
    retrain: bool,
    variants: Sequence[Scenario] = (),
) -> Training:
    """For a study that changes `keys` and the seed. `variants` may learn where the scenario does not."""
    learnings = [learning for it in (settings, *variants) if (learning := it.learning())]
    if not learnings:
        return Training({}, "none", [])
    shaping = [key for key in keys if retrain or any(it.shaped_by(key) for it in learnings)]
    if not shaping and (overrides := learnings[0].keep(folder, workers, progress)):
        return Training(overrides, "fixed", [])
    held = [key for key in (*keys, "seed") if key not in shaping]
    return Training({"trained_at": values_seen(settings, held)}, "retrained" if shaping else "fixed", shaping)
