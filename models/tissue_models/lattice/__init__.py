"""A lattice tissue whose cells choose their phenotypes by Q-learning."""

from tissue_models.lattice.settings import LearnedTissue

__all__ = ["LearnedTissue"]
