"""libopus through ctypes: complexity 10, audio application, payload bytes only.

The loops over packets are compiled, so that Python adds nothing to Opus's time.
"""

import ctypes
import os
import time
from ctypes import c_char_p, c_int, c_size_t
from functools import cache
from typing import Any

import numba
import numpy as np
import soxr

from benchmarks.clips import Pcm
from benchmarks.codecs import PeerError, Trip, lost_packets

INSTALL = (
    "install libopus with `micromamba create -p DIR -c conda-forge libopus=1.6.1` "
    "and set LIBOPUS=DIR/lib/libopus.so"
)
RATES = (8000, 12000, 16000, 24000, 48000)
MAX_PACKET = 4000  # bytes, as opus.h recommends

# From opus_defines.h.
APPLICATION_AUDIO, SIGNAL_VOICE, WIDEBAND = 2049, 3001, 1103
SET_BITRATE, SET_VBR, SET_COMPLEXITY, SET_VBR_CONSTRAINT = 4002, 4006, 4010, 4020
SET_BANDWIDTH, SET_SIGNAL, GET_LOOKAHEAD = 4008, 4024, 4027
NOLACE = 7  # the decoder's complexity that turns on its larger enhancer


def version() -> str:
    """The library's name and version."""
    return str(_library().opus_get_version_string().decode())


def round_trip(
    pcm: Pcm,
    rate: int,
    kbps: float,
    *,
    cbr: bool = False,
    loss: float = 0.0,
    frame_ms: int | None = None,
    enhanced: bool = False,
) -> Trip:
    """Code in unconstrained VBR or hard CBR, and conceal the share `loss` of the packets.

    Frames last 20 ms, but 60 ms in VBR up to 16 kHz, where that suits Opus better. Audio at a rate
    that Opus lacks goes through 48 kHz; the resampling is not timed. `enhanced` forces wideband
    speech and decodes it through the neural enhancer NoLACE, which not every build has.
    """
    library = _library()
    opus_rate = rate if rate in RATES else 48000
    frame = opus_rate * (frame_ms or (60 if rate <= 16000 and not cbr else 20)) // 1000
    channels = pcm.shape[1]
    if channels > 2:
        raise PeerError("Opus is measured on mono and stereo only")
    signal = pcm / np.float32(32768)
    if opus_rate != rate:
        signal = soxr.resample(signal, rate, opus_rate, "VHQ")

    encoder, delay = _encoder(opus_rate, channels, kbps, cbr, enhanced)
    count = -(-(len(signal) + delay + 1) // frame)
    frames = np.pad(signal, ((0, count * frame - len(signal)), (0, 0))).reshape(count, frame, -1)
    stream = np.zeros(count * MAX_PACKET, np.uint8)  # pages that stay untouched cost nothing
    ends = np.zeros(count + 1, np.int64)
    decoder = _decoder(opus_rate, channels, NOLACE if enhanced else 0)
    lost = lost_packets(count, loss, pcm)

    encode_seconds = _timed(_encode, library.opus_encode_float, encoder, frames, stream, ends)
    decode_seconds = _timed(_decode, library.opus_decode_float, decoder, frames, stream, ends, lost)
    if enhanced:
        plain, unenhanced = _decoder(opus_rate, channels, 0), np.empty_like(frames)
        _timed(_decode, library.opus_decode_float, plain, unenhanced, stream, ends, lost)
        if np.array_equal(unenhanced, frames):
            raise PeerError("this libopus has no enhancer; Debian unstable's libopus0 has one")

    decoded = frames.reshape(-1, channels)[delay:]
    if opus_rate != rate:
        decoded = soxr.resample(decoded, opus_rate, rate, "VHQ")
    return Trip(int(ends[-1]), decoded[: len(pcm)], encode_seconds, decode_seconds)


def _decoder(rate: int, channels: int, complexity: int) -> np.ndarray:
    """A decoder's state."""
    library = _library()
    state = np.zeros(library.opus_decoder_get_size(channels), np.uint8)
    _check(library.opus_decoder_init(state.ctypes.data, rate, channels))
    _check(library.opus_decoder_ctl(state.ctypes.data, SET_COMPLEXITY, complexity))
    return state


def _encoder(
    rate: int, channels: int, kbps: float, cbr: bool, speech: bool
) -> tuple[np.ndarray, int]:
    """An encoder's state, and its delay in samples."""
    library = _library()
    state = np.zeros(library.opus_encoder_get_size(channels), np.uint8)
    address = state.ctypes.data
    _check(library.opus_encoder_init(address, rate, channels, APPLICATION_AUDIO))
    delay = c_int()
    for request, value in (
        (SET_BITRATE, round(1000 * kbps)),
        (SET_VBR, int(not cbr)),
        (SET_VBR_CONSTRAINT, 0),
        (SET_COMPLEXITY, 10),
        *([(SET_SIGNAL, SIGNAL_VOICE), (SET_BANDWIDTH, WIDEBAND)] if speech else []),
        (GET_LOOKAHEAD, ctypes.byref(delay)),
    ):
        _check(library.opus_encoder_ctl(address, request, value))
    return state, delay.value


def _timed(loop: Any, *arguments: Any) -> float:
    """CPU seconds of a compiled loop, without its compilation and dispatch."""
    compiled = loop.compile(tuple(map(numba.typeof, arguments)))
    start = time.thread_time()
    status = compiled(*arguments)
    seconds = time.thread_time() - start
    _check(status)
    return seconds


@numba.njit
def _encode(encode, state, frames, stream, ends):  # type: ignore[no-untyped-def]
    """Packet i of `frames` (count, frame, channels) becomes stream[ends[i]:ends[i + 1]]."""
    for i in range(len(frames)):
        packet = stream[ends[i] :].ctypes.data
        size = encode(state.ctypes.data, frames[i].ctypes.data, frames.shape[1], packet, MAX_PACKET)
        if size < 0:
            return size
        ends[i + 1] = ends[i] + size
    return 0


@numba.njit
def _decode(decode, state, frames, stream, ends, lost):  # type: ignore[no-untyped-def]
    """The inverse of `_encode`. Opus conceals a packet of no bytes."""
    for i in range(len(frames)):
        packet, size = stream[ends[i] :].ctypes.data, 0 if lost[i] else ends[i + 1] - ends[i]
        length = decode(state.ctypes.data, packet, size, frames[i].ctypes.data, frames.shape[1], 0)
        if length < 0:
            return length
    return 0


def _check(status: int) -> None:
    if status < 0:
        raise PeerError(f"libopus: {_library().opus_strerror(status).decode()}")


@cache
def _library() -> ctypes.CDLL:
    if "LIBOPUS" not in os.environ:
        raise PeerError(f"LIBOPUS is not set: {INSTALL}")
    try:
        library = ctypes.CDLL(os.environ["LIBOPUS"])
    except OSError as error:
        raise PeerError(f"{error}: {INSTALL}") from error
    address = c_size_t  # numba passes addresses as integers
    library.opus_encoder_init.argtypes = [address, c_int, c_int, c_int]
    library.opus_decoder_init.argtypes = [address, c_int, c_int]
    library.opus_encoder_ctl.argtypes = library.opus_decoder_ctl.argtypes = [address, c_int]
    library.opus_encode_float.argtypes = [address, address, c_int, address, c_int]
    library.opus_decode_float.argtypes = [address, address, c_int, address, c_int, c_int]
    library.opus_get_version_string.restype = library.opus_strerror.restype = c_char_p
    return library
