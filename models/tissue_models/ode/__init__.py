"""Any model written as rate equations, with the controllers that learn or plan on it."""

from tissue_models.ode.settings import LearnedDosing

__all__ = ["LearnedDosing"]
