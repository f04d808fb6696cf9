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

import lazy_loader

# The codec starts faster without the estimators.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
