"""flexq through each of its Python interfaces. `settings` are those of `flexq.encode`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import flexq
from benchmarks.clips import Pcm
from benchmarks.codecs import Trip, lost_packets

CHUNK = 4096  # frames into the streaming encoder, and bytes into the decoder, per call
PACKETS_PER_SECOND = 50


def functions(pcm: Pcm, rate: int, **settings: Any) -> Trip:
    """A whole file through `flexq.encode` and `flexq.decode`."""
    data, encode_seconds = _timed(lambda: flexq.encode(pcm, rate, **settings))
    (decoded, _), decode_seconds = _timed(lambda: flexq.decode(data))
    return Trip(len(data), decoded.reshape(pcm.shape), encode_seconds, decode_seconds)


def streaming(pcm: Pcm, rate: int, **settings: Any) -> Trip:
    """A whole file through `flexq.Encoder` and `flexq.Decoder`, in chunks."""
    channels = pcm.shape[1]
    encoded, encode_seconds = _feed(
        lambda: flexq.Encoder(rate, channels, sample_format="int16", **settings), _split(pcm, CHUNK)
    )
    data = b"".join(encoded)
    decoded, decode_seconds = _feed(flexq.Decoder, _split(data, CHUNK))
    return Trip(len(data), _join(decoded, pcm), encode_seconds, decode_seconds)


def packets(pcm: Pcm, rate: int, *, loss: float = 0.0, **settings: Any) -> Trip:
    """Live packets, 20 ms of audio per call, with the share `loss` of them concealed."""
    channels = pcm.shape[1]
    batches, encode_seconds = _feed(
        lambda: flexq.PacketEncoder(rate, channels, **settings),
        _split(pcm, rate // PACKETS_PER_SECOND),
    )
    sent = [packet for batch in batches for packet in batch]
    lost = lost_packets(len(sent), loss, pcm)
    received = [None if gone else packet for packet, gone in zip(sent, lost, strict=True)]
    decoded, decode_seconds = _feed(
        lambda: flexq.PacketDecoder(rate, channels, **settings), received
    )
    return Trip(sum(map(len, sent)), _join(decoded, pcm), encode_seconds, decode_seconds)


def _feed(make: Callable[[], Any], chunks: list[Any]) -> tuple[list[Any], float]:
    """What a new encoder or decoder returns for `chunks` and at the finish, and its CPU seconds."""
    start = time.process_time()
    coder = make()
    results = [*map(coder.push, chunks), coder.finish()]
    return results, time.process_time() - start


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _split(whole: Any, size: int) -> list[Any]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _join(parts: list[NDArray[np.float32]], pcm: Pcm) -> NDArray[np.float32]:
    """Decoded parts in the shape of `pcm`, without the padding of the last packet."""
    return np.concatenate([part.ravel() for part in parts])[: pcm.size].reshape(pcm.shape)
