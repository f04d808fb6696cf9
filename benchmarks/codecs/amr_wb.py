"""AMR-WB through ctypes: VisualOn's encoder and OpenCORE's decoder, speech bits only."""

import ctypes
import time
from ctypes import c_int, c_void_p
from functools import cache

import numpy as np

from benchmarks.clips import Pcm
from benchmarks.codecs import PeerError, Trip

MODES = (6.6, 8.85, 12.65, 14.25, 15.85, 18.25, 19.85, 23.05, 23.85)  # kb/s
RATE, FRAME, MAX_PACKET = 16000, 320, 61
DELAY = 95  # samples: 5 ms of look-ahead and 15 samples of resampling filters


def round_trip(pcm: Pcm, rate: int, kbps: float) -> Trip:
    """Code 16 kHz mono audio in the mode of `kbps`, without discontinuous transmission."""
    if rate != RATE or pcm.shape[1] != 1 or kbps not in MODES:
        raise PeerError(f"AMR-WB takes 16 kHz mono at one of {MODES} kb/s")
    encoding, decoding = _libraries()
    count = -(-(len(pcm) + DELAY) // FRAME)
    frames = np.pad(pcm[:, 0], (0, count * FRAME - len(pcm))).reshape(count, FRAME)
    packets = np.zeros((count, MAX_PACKET), np.uint8)
    addresses = [(f.ctypes.data, p.ctypes.data) for f, p in zip(frames, packets, strict=True)]
    encoder, decoder, mode = encoding.E_IF_init(), decoding.D_IF_init(), MODES.index(kbps)

    start = time.thread_time()
    for frame, packet in addresses:
        encoding.E_IF_encode(encoder, mode, frame, packet, 0)
    middle = time.thread_time()
    for frame, packet in addresses:
        decoding.D_IF_decode(decoder, packet, frame, 0)
    end = time.thread_time()

    encoding.E_IF_exit(encoder)
    decoding.D_IF_exit(decoder)
    decoded = frames.reshape(-1, 1)[DELAY : DELAY + len(pcm)] / np.float32(32768)
    return Trip(round(count * kbps * 125 * FRAME / RATE), decoded, middle - start, end - middle)


@cache
def _libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    try:
        encoding = ctypes.CDLL("libvo-amrwbenc.so.0")
        decoding = ctypes.CDLL("libopencore-amrwb.so.0")
    except OSError as error:
        raise PeerError(f"{error}: `apt install libvo-amrwbenc0 libopencore-amrwb0`") from error
    encoding.E_IF_init.restype = decoding.D_IF_init.restype = c_void_p
    encoding.E_IF_encode.argtypes = [c_void_p, c_int, c_void_p, c_void_p, c_int]
    decoding.D_IF_decode.argtypes = [c_void_p, c_void_p, c_void_p, c_int]
    encoding.E_IF_exit.argtypes = decoding.D_IF_exit.argtypes = [c_void_p]
    return encoding, decoding
