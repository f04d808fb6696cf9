"""Which model codes some audio, and which one decodes a stream."""

from functools import cache

import numpy as np

from flexq.bitstream.header import ARCHIVE_MODES, Header
from flexq.codec.control.loudness import Loudness
from flexq.codec.model.file import Model
from flexq.codec.model.table import BUILT_IN, built_in_name
from flexq.codec.transform import mlt, splitting
from flexq.errors import ModelError

_SPEECH_PENALTY = 1.015  # speech needs at least this many times the bits in frames twice as long


@cache
def built_in(name: str) -> Model:
    """The built-in model `name`, such as "speech16"."""
    (row,) = (row for row in BUILT_IN if row.name == name)
    return Model(row.path.read_bytes(), name)


def built_in_by_hash(wanted: bytes) -> Model | None:
    """The built-in model with this hash, if there is one."""
    name = built_in_name(wanted)
    return None if name is None else built_in(name)


def candidates(mode: str, rate: int) -> dict[str, Model]:
    """The current built-in models for a mode and rate, by content. There is one for "speech"."""
    suited = (row for row in BUILT_IN if mode in row.modes and rate in row.rates)
    return {row.content: built_in(row.name) for row in suited}


def content_of(samples: np.ndarray, rate: int) -> str:
    """Audio (n, channels) is "music" if 40 ms frames code it about as well as 20 ms ones."""
    signal = samples[:, np.einsum("nc,nc->c", samples, samples).argmax()]
    k = 2 << round(np.log2(rate / 94))  # about 20 ms
    short, long = mlt.transform(signal, k), mlt.transform(signal, 2 * k)
    if not len(short):
        return "speech"
    steps = np.full(len(short), 0.1 * Loudness(short[None]).level)
    short_bits, long_bits = (
        splitting.proxy_bits(spectra, steps).sum() for spectra in (short, long)
    )
    return "music" if long_bits < _SPEECH_PENALTY * short_bits else "speech"


def model_for(header: Header, model: Model | None) -> Model | None:
    """The model that a stream needs, if any: `model` if one is given, or else a built-in one."""
    if header.mode in ARCHIVE_MODES:
        return None
    needed = header.model_hash.hex()
    if model is not None and model.hash != header.model_hash:
        raise ModelError(f"the stream needs model {needed}, but {model.name} is {model.hash.hex()}")
    model = model or built_in_by_hash(header.model_hash)
    if model is None:
        raise ModelError(
            f"the stream needs model {needed}, which is not built into this version of flexq; "
            "put its .fxm file beside the stream, or name it with --model"
        )
    return model
