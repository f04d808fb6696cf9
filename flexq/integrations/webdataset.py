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


def keep_dots(name: str) -> str:
    """For WebDataset's `rename_files`: a member's name in which only the last dot ends the key.

    WebDataset cuts a name at its first dot, so "a.1.fxq" and "a.2.fxq" would make one sample.
    The other dots become "%2E", which `urllib.parse.unquote` undoes.
    """
    folder, slash, base = name.replace("%", "%25").rpartition("/")
    return folder + slash + base.replace(".", "%2E", max(base.count(".") - 1, 0))


def _decode(options: dict[str, Any], key: str, data: bytes) -> Audio | None:
    return flexq.read(data, **options) if f".{key}".lower().endswith(STREAM) else None
