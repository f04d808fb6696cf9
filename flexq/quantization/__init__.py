"""Model-based quantization of any vectors, after Ozerov and Kleijn (2011) and Gray (2001).

The estimators have `fit`, `predict` and `score` as in scikit-learn, and `encode` and `decode`:

>>> import numpy as np
>>> from flexq.quantization import SourceModel
>>> X = np.random.default_rng(0).laplace(size=(1000, 4))
>>> model = SourceModel(shape=1.0).fit(X)
>>> data = model.encode(X, rate=6, constraint="cr")
>>> len(data), model.decode(data).shape
(3037, (1000, 4))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flexq.quantization.gauss_mixture import GaussMixture
    from flexq.quantization.ggsmm import GGSMM
    from flexq.quantization.source import SourceModel

__all__ = ["GGSMM", "GaussMixture", "SourceModel"]

_HOMES = {"GGSMM": "ggsmm", "GaussMixture": "gauss_mixture", "SourceModel": "source"}


def __getattr__(name: str) -> Any:
    """Import an estimator on first use: the codec starts faster without them."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
