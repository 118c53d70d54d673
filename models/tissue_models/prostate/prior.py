"""What is known of a population before a patient is seen, and its file."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator
from scipy.special import stdtrit

from tissue.errors import TissueError
from tissue.kernels import Array
from tissue.scenario.base import Section
from tissue_models.prostate.dynamics import HIGHEST, LOWEST
from tissue_models.prostate.names import NAMES

SHIPPED = Path(__file__).with_name("prior.json")
MAX_BYTES = 1_000_000
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
TAILS = 4  # degrees of freedom of each parameter's score

_EACH = Field(min_length=len(NAMES), max_length=len(NAMES))
_Value = Annotated[float, Field(ge=0, le=1e5)]
_Ratio = Annotated[float, Field(ge=0.1, le=10)]
_Spread = Annotated[float, Field(gt=0, le=3)]


class Cycles(Section):
    """How one cycle differs from the last. Each is a median, with the standard deviation of its log."""

    restart_psa: Annotated[float, Field(gt=0, le=1e4)]
    restart_spread: _Spread
    off_ratio: _Ratio  # the length of an off period over that of the last
    off_spread: _Spread
    nadir_ratio: _Ratio  # PSA late in a course over that in the last
    nadir_spread: _Spread


class Prior(Section):
    """The paper's method uses the Gaussian; the default uses `percentiles`, at `LEVELS`, and `cycles`."""

    format: Literal[1]
    source: str
    patients: int
    mean: Annotated[list[_Value], _EACH]
    deviation: Annotated[list[Annotated[float, Field(gt=0)]], _EACH]
    correlation: Annotated[list[Annotated[list[float], _EACH]], _EACH]
    percentiles: dict[str, Annotated[list[_Value], Field(min_length=5, max_length=5)]]
    cycles: Cycles

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.percentiles) != set(NAMES) or any(it != sorted(it) for it in self.percentiles.values()):
            raise ValueError(f"percentiles needs five rising values for each of {', '.join(NAMES)}")
        self.whitening()  # its error is a ValueError
        return self

    def whitening(self) -> Array:
        """The lower triangular W with |W (p - mean)| the Mahalanobis distance."""
        return np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(self.correlation)) / self.deviation)

    def parameters(self, scores: Array) -> Array:
        """The parameters at these Student-t scores. Tails that pass a bound pile up on it, as real fits do.

        Amounts and transfers span many decades down to zero, so their fourth roots are interpolated.
        """
        knots, parameters = stdtrit(TAILS, LEVELS), np.empty(scores.shape)
        for i, name in enumerate(NAMES):
            at = np.array(self.percentiles[name]) ** (1 if LOWEST[i] else 0.25)
            below, above = (at[2] - at[0]) / knots[4], (at[4] - at[2]) / knots[4]
            ends = [at[0] - 100 * below, *at, at[4] + 100 * above]
            value = np.interp(scores[i], [knots[0] - 100, *knots, knots[4] + 100], ends)
            parameters[i] = value if LOWEST[i] else np.square(np.square(value.clip(0)))
        return parameters.clip(LOWEST[:, None], HIGHEST[:, None])


def load_prior(file: str | Path | None = None) -> Prior:
    """A prior that the `prior` task wrote, or the shipped one."""
    path, fix = Path(file or SHIPPED), "Build one with --set analysis.task=prior."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TissueError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a prior. {fix}")
        return Prior.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise TissueError(f"{path}: cannot be read ({error.strerror}). Check analysis.prior_file.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{step}: " for step in fault["loc"])
        raise TissueError(f"{path}: not a prior of format 1 ({place}{fault['msg']}). {fix}") from None
