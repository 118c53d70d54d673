"""PSA under intermittent androgen suppression. For research, not for clinical decisions."""

from tissue_models.prostate.settings import Prostate

__all__ = ["Prostate"]
