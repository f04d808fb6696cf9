"""The codecs under comparison, each as a round trip from 16-bit audio to decoded audio."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.clips import Pcm


class Trip(NamedTuple):
    """One clip after encoding and decoding."""

    size: int  # bytes
    samples: NDArray[np.floating]  # (frames, channels), aligned with the original, full scale 1
    encode_seconds: float  # CPU time
    decode_seconds: float


class PeerError(Exception):
    """A codec that cannot take this audio, or is missing; then the message says how to get it."""


def lost_packets(count: int, loss: float, pcm: Pcm) -> NDArray[np.bool_]:
    """Which of a clip's packets are lost, each with probability `loss`.

    The clip's length is the seed, so that every codec loses the same packet numbers.
    """
    return np.random.default_rng(len(pcm)).random(count) < loss
