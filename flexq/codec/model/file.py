"""Model files (.fxm): named arrays in the safetensors layout, known by their content hash."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from flexq.bitstream.header import MAX_RATE, MIN_RATE, MODEL_HASH_BYTES
from flexq.codec.model.generations import FLAT, GENERATIONS
from flexq.codec.model.table import BUILT_IN
from flexq.errors import ModelError, UsageError

MODEL_VERSION = 2
MAX_MODEL_BYTES = 64 << 20


class Model:
    """A pattern dictionary, networks, or both.

    Array names have the form `part.name`. Each part's reader checks its own arrays with `array`.
    """

    def __init__(self, data: bytes, name: str = "model") -> None:
        self.data = data
        self.name = name
        self.hash = hashlib.sha256(data).digest()[:MODEL_HASH_BYTES]
        self._cache: dict[Any, Any] = {}
        try:
            self.arrays = safetensors.numpy.load(data)
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise ModelError(f"{name}: not a flexq model, or a damaged one") from error
        version = self.integer("version", 1, 1 << 30)
        if version > MODEL_VERSION:
            raise ModelError(f"{name}: model format {version} is newer; upgrade flexq to use it")
        if self.integer("checksum", 0, 1 << 62) != _checksum(self.arrays):
            raise ModelError(f"{name}: the model is damaged (wrong checksum)")
        self.rate = self.integer("rate", MIN_RATE, MAX_RATE)
        self.generation = self.integer("generation", 1, 1 << 30) if version > 1 else 1
        if self.generation not in GENERATIONS:
            raise ModelError(
                f"{name}: model generation {self.generation} is newer; upgrade flexq to use it"
            )
        self.forms = GENERATIONS[self.generation]

    @classmethod
    def from_arrays(cls, rate: int, arrays: Mapping[str, Any]) -> Model:
        """A model of `arrays` (arrays or numbers), trained on audio at `rate` Hz.

        Unless the arrays say otherwise, the model is of generation 1.
        """
        named = {"generation": 1, **arrays, "version": MODEL_VERSION, "rate": rate}
        stored = {name: np.array(value, order="C") for name, value in named.items()}
        stored["checksum"] = np.array(_checksum(stored))
        return cls(safetensors.numpy.save(stored))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Read a model file."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"a model is a flexq.Model or a path, not {type(path).__name__}")
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_MODEL_BYTES + 1)
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from error
        if len(data) > MAX_MODEL_BYTES:
            raise ModelError(f"{path}: not a flexq model (over {MAX_MODEL_BYTES >> 20} MiB)")
        return cls(data, str(path))

    @classmethod
    def built_in(cls, name: str) -> Model:
        """The built-in model `name`, such as "speech16"."""
        for row in BUILT_IN:
            if row.name == name:
                return cls(row.path.read_bytes(), name)
        raise UsageError(
            f"no built-in model is named {name!r}: {', '.join(r.name for r in BUILT_IN)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.data, self.name)

    def has(self, part: str) -> bool:
        """Whether any array belongs to `part`."""
        return any(name.startswith(part + ".") for name in self.arrays)

    def stages(self, part: str) -> tuple[str, ...]:
        """The stages of a part, if this release has them all."""
        for_ear = self.forms.chains
        known = {"ear": for_ear, "packet": for_ear, "waveform": (FLAT,)}.get(part, ((),))
        if f"{part}.stages" not in self.arrays:
            return known[0]
        text = self.array(f"{part}.stages", np.uint8, (None,), ord(" "), ord("~"))
        stages = tuple(text.tobytes().decode().split())
        for stage in stages:
            if not any(stage in chain for each in GENERATIONS.values() for chain in each.chains):
                raise ModelError(f"{self.name}: stage {stage!r} is newer; upgrade flexq to use it")
        self.require(stages in known, f"{part!r} lacks a stage, or its generation does")
        return stages

    def cached[Result](self, reader: Callable[..., Result], *arguments: Any) -> Result:
        """`reader(self, *arguments)`, computed once."""
        key = (reader, arguments)
        if key not in self._cache:
            self._cache[key] = reader(self, *arguments)
        return self._cache[key]

    def array(
        self, name: str, dtype: type, shape: tuple[int | None, ...], low: float, high: float
    ) -> np.ndarray:
        """The array `name`, checked for type, shape (None is any size) and range."""
        array = self.arrays.get(name)
        self.require(array is not None, f"it has no array {name!r}")
        assert array is not None
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        self.require(array.dtype == dtype and fits, f"{name!r} has the wrong type or shape")
        self.require(bool(np.all((array >= low) & (array <= high))), f"{name!r} is out of range")
        return array

    def integer(self, name: str, low: int, high: int) -> int:
        """The int64 scalar `name`, checked for range."""
        return int(self.array(name, np.int64, (), low, high))

    def require(self, condition: bool, problem: str) -> None:
        """Refuse the model unless `condition` holds."""
        if not condition:
            raise ModelError(f"{self.name}: not a valid flexq model: {problem}")


ModelLike = Model | str | os.PathLike[str]


def as_model(model: ModelLike) -> Model:
    """`model` itself, or the model in the file that it names."""
    return model if isinstance(model, Model) else Model.load(model)


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    digest = hashlib.sha256()
    for name in sorted(arrays.keys() - {"checksum"}):
        digest.update(name.encode() + arrays[name].tobytes())
    return int.from_bytes(digest.digest()[:6])
