"""What the estimators share: scikit-learn's conventions, input checks and their bytes' layout.

The bytes are a CRC-32 of the rest, the constraint (0 for "ce", 1 for "cr"), the number of vectors,
the step or the bits in a record, and then the payload.
"""

import math
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from flexq.bitstream import range_coder as rc
from flexq.errors import LimitError, StreamError, UsageError
from flexq.quantization.constants import MAX_BITS_PER_SAMPLE, STEPS_PER_OCTAVE
from flexq.quantization.uniform import MAX_INDEX

CONSTRAINTS = ("ce", "cr")

_CHECK = struct.Struct("<I")
_HEADER = struct.Struct("<BIi")
_LARGEST = 1e100  # squares and their sums stay finite
_COARSEST = 400 * STEPS_PER_OCTAVE  # a step beyond every value and scale


@dataclass(eq=False)
class Estimator(ABC):
    """Fields are parameters. What `fit` learns has a name that ends in an underscore."""

    n_features_in_ = 0

    @abstractmethod
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood in nats of each row of X under the model that would code it."""

    @abstractmethod
    def _decode(self, constraint: str, count: int, setting: int, payload: bytes) -> np.ndarray: ...

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean of `score_samples`. Higher is better."""
        return float(self.score_samples(X).mean())

    def decode(self, data: bytes) -> np.ndarray:
        """The quantized vectors, float64 (n, k), from what this estimator's `encode` gave."""
        self._require_fit()
        body = bytes(data[_CHECK.size :])
        if len(body) < _HEADER.size or data[: _CHECK.size] != self._check(body):
            raise StreamError("these bytes are damaged, or come from another estimator")
        constraint, count, setting = _HEADER.unpack_from(body)
        return self._decode(CONSTRAINTS[constraint], count, setting, body[_HEADER.size :])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        """Change the constructor's arguments, for the next `fit`."""
        for name in parameters.keys() - self.get_params().keys():
            raise UsageError(f"{type(self).__name__} has no parameter {name!r}")
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags("density_estimator", TargetTags(required=False))

    def _fitted(self, k: int, *tables: np.ndarray) -> Self:
        """Record a fit whose bytes are parsed by the integers in `tables`."""
        self.n_features_in_ = k
        self._fingerprint = zlib.crc32(b"".join(table.tobytes() for table in tables))
        return self

    def _require_fit(self) -> None:
        if not self.n_features_in_:
            raise UsageError(f"this {type(self).__name__} is not fitted yet")

    def _vectors(self, X: ArrayLike) -> np.ndarray:
        self._require_fit()
        vectors = as_vectors(X)
        if vectors.shape[1] != self.n_features_in_:
            raise UsageError(f"X needs {self.n_features_in_} columns, not {vectors.shape[1]}")
        return vectors

    def _seal(self, constraint: str, count: int, setting: int, payload: bytes) -> bytes:
        body = _HEADER.pack(CONSTRAINTS.index(constraint), count, setting) + payload
        return self._check(body) + body

    def _check(self, body: bytes) -> bytes:
        return _CHECK.pack(zlib.crc32(body, self._fingerprint))


def as_vectors(X: ArrayLike) -> np.ndarray:
    """X as float64 (n, k), or a UsageError."""
    array = np.asarray(X)
    if array.dtype.kind not in "fiub" or array.ndim != 2 or not array.size:
        raise UsageError(f"X must be real vectors in rows, not {array.dtype} {array.shape}")
    vectors = np.ascontiguousarray(array, np.float64)
    if not max(vectors.max(), -vectors.min()) < _LARGEST:
        raise UsageError(f"X holds NaN, infinity or a magnitude over {_LARGEST:g}")
    return vectors


def check_request(rate: float, constraint: str) -> None:
    """Refuse a rate, in bits per component, or a constraint that cannot be coded."""
    if constraint not in CONSTRAINTS:
        raise UsageError(f"the constraint must be ce or cr, not {constraint!r}")
    if not 0 < rate <= MAX_BITS_PER_SAMPLE:
        raise UsageError(f"the rate must be over 0 and at most {MAX_BITS_PER_SAMPLE}, not {rate}")


def code_within(
    write: Callable[[np.ndarray, int], None], vectors: np.ndarray, rate: float
) -> tuple[int, bytes]:
    """The finest step at which `write(encoder, step)` takes at most `rate` bits a component.

    Returns that step and the payload.
    """

    def bits(step: int) -> float:
        counter = rc.encoder(0)
        write(counter, step)
        return rc.bits_used(counter)

    budget = rate * vectors.size
    peak = math.ceil(STEPS_PER_OCTAVE * math.log2(np.abs(vectors).max() + 1 / _LARGEST))
    too_fine, fits = peak - STEPS_PER_OCTAVE * (MAX_INDEX.bit_length() - 2), _COARSEST
    if (least := bits(fits)) > budget:
        raise LimitError(f"the lowest rate for these vectors is {least / vectors.size:.3g}")
    while fits - too_fine > 1:
        middle = (fits + too_fine) // 2
        too_fine, fits = (too_fine, middle) if bits(middle) <= budget else (middle, fits)
    encoder = rc.encoder(math.ceil(budget) + 64)
    write(encoder, fits)
    return fits, rc.finish(encoder)
