"""A WebDataset decoder for the members of a shard that end in .fxq."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import flexq
from flexq.files.endings import STREAM

Audio = tuple[np.ndarray, int]


def decoder(**options: Any) -> Callable[[str, bytes], Audio | None]:
    """A handler for `WebDataset.decode`, which gives what `flexq.read` does with these options."""
    return partial(_decode, options)


def _decode(options: dict[str, Any], key: str, data: bytes) -> Audio | None:
    return flexq.read(data, **options) if f".{key}".lower().endswith(STREAM) else None
