"""Models of covariance in space, which can represent a gradient as well as clusters."""

from admixk.spatial.construct import Layers, construct
from admixk.spatial.spacemix import Geogenetic, spacemix

__all__ = ["Geogenetic", "Layers", "construct", "spacemix"]
