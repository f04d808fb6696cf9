"""Random crops of a coded corpus, for a PyTorch `DataLoader`."""

import math
import numbers
from typing import Any

import numpy as np
import torch

import flexq
from flexq.errors import UsageError
from flexq.files.reshaping import check_rate
from flexq.integrations.corpus import Corpus, streams_of

_NUMBER = int | float | numbers.Real  # NumPy's too


class Crops(torch.utils.data.Dataset[dict[str, Any]]):
    """One crop of `seconds` at `rate` Hz for each stream, from a new place every time.

    An item has "samples", float32 (frames,) or without `mono` (channels, frames); the "length"
    of its audio, after which a short stream is padded with zeros; its "start" in frames; and its
    "path". Places come from PyTorch's generator, so `torch.manual_seed` repeats them. No file stays
    open, so workers may be forked or spawned. `options` are those of `flexq.open`.
    """

    def __init__(
        self, corpus: Corpus, seconds: float, rate: int, *, mono: bool = True, **options: Any
    ) -> None:
        if check_rate(rate) is None:
            raise UsageError("crops need a rate")
        if not (isinstance(seconds, _NUMBER) and 1 <= float(seconds) * int(rate) < math.inf):
            raise UsageError(f"a crop must last one sample or more, not {seconds!r} s")
        self.paths = list(map(str, streams_of(corpus)))
        self._frames, self._mono = round(float(seconds) * int(rate)), mono
        self._options = {"rate": rate, "mono": mono, **options}

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        with flexq.open(self.paths[index], **self._options) as file:
            length = min(self._frames, file.frames)
            start = file.seek(int(torch.randint(file.frames - length + 1, ())))
            samples = file.read(self._frames, "float32", always_2d=not self._mono, fill_value=0)
        tensor = torch.from_numpy(np.ascontiguousarray(samples.T))
        return {"samples": tensor, "length": length, "start": start, "path": self.paths[index]}
