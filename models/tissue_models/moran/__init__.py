"""A Moran game between sensitive cells and two resistant types, steered by two drugs."""

from tissue_models.moran.settings import ResistanceGame

__all__ = ["ResistanceGame"]
