"""The pattern dictionary of a model file: the arrays `dictionary.*`, checked on the way in."""

from dataclasses import fields
from typing import Any

import numpy as np

from flexq.bitstream.range_coder import TOTAL
from flexq.codec.model.file import Model
from flexq.errors import ModelError
from flexq.quantization import allocation, ggd, mixture, uniform

MIN_FRAME = 16


class Dictionary(mixture.ScaledMixture):
    """A scaled mixture of MLT spectra."""

    @property
    def frame_length(self) -> int:
        """Samples in a frame, the paper's k."""
        return self.patterns.shape[1]

    @staticmethod
    def from_model(model: Model) -> Dictionary:
        """The dictionary of `model`, read once."""
        return model.cached(_read)

    def arrays(self) -> dict[str, Any]:
        """What `Model.from_arrays` stores."""
        return {f"dictionary.{field.name}": getattr(self, field.name) for field in fields(self)}


def _read(model: Model) -> Dictionary:
    def table(name: str, *shape: int) -> np.ndarray:
        array = model.array(f"dictionary.{name}", np.int32, shape, 0, TOTAL)
        spans = np.all(array[..., 0] == 0) and np.all(array[..., -1] == TOTAL)
        model.require(bool(spans and np.all(np.diff(array) > 0)), f"{name} is not a table")
        return array

    def number(name: str, low: float, high: float) -> float:
        return float(model.array(f"dictionary.{name}", np.float64, (), low, high))

    if not model.has("dictionary"):
        raise ModelError(f"{model.name}: has no pattern dictionary, which ce and cr need")
    reach = mixture.MAX_SCALE
    patterns = model.array("dictionary.patterns", np.int16, (None, None), -reach, reach)
    count, k = patterns.shape
    model.require(1 <= count <= mixture.MAX_PATTERNS, f"it has {count} patterns")
    model.require(is_frame_length(k), f"its frame length is {k}")
    rungs = (len(allocation.LADDER) - 1,)
    thresholds = model.array("dictionary.thresholds", np.int32, rungs, -(2**14), 2**14)
    model.require(bool(np.all(np.diff(thresholds) > 0)), "its thresholds do not rise")
    return Dictionary(
        shape=number("shape", ggd.MIN_SHAPE, ggd.MAX_SHAPE),
        patterns=patterns,
        pattern_table=table("pattern_table", count + 1),
        gain_step=model.integer(
            "dictionary.gain_step", mixture.MIN_GAIN_STEP, mixture.MAX_GAIN_STEP
        ),
        gain_table=table("gain_table", uniform.ESCAPE + 2),
        tables=table("tables", uniform.TABLES, uniform.ESCAPE + 2),
        thresholds=thresholds,
        loading=number("loading", 0, 16),
    )


def is_frame_length(k: int) -> bool:
    """Whether a dictionary can have frames of `k` samples."""
    return MIN_FRAME <= k <= mixture.MAX_DIMENSION and k % 2 == 0
