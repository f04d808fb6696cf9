from .gauss_mixture import GaussMixture
from .ggsmm import GGSMM
from .source import SourceModel

__all__ = ["GGSMM", "GaussMixture", "SourceModel"]
