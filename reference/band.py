"""A block of mode `band`, from docs/format-band.md."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np

from reference import lossless
from reference.codes import decider, series, unfold
from reference.container import Bytes, Header
from reference.notation import at, clip, log, sign
from reference.range_decoder import RangeDecoder
from reference.synthesis import synthesize, to_grid


def read_block(payload: bytes, n: int, header: Header, tools: set[str]) -> np.ndarray:
    """Samples (n, channels) at full scale 1. The set `tools` gains the names of those in use."""
    records, sample_format, channels = Bytes(payload), header["sample_format"], []
    for _ in range(header["channels"]):
        size, exact = divmod(records.varint(0, 2**32), 2)
        data = records.take(size)
        tools.add("exact" if exact else "frames")
        if exact:
            channels.append(lossless.read_block(data, n, 1, sample_format, 0, set()))
        else:
            channels.append(
                to_grid(read_frames(RangeDecoder(data), n, header["rate"]), sample_format)
            )
    return np.hstack(channels)


def read_frames(decoder: RangeDecoder, n: int, rate: int) -> np.ndarray:
    k = 2 * -(-rate // 64)
    frames = -(-n // k) + 1
    edges = {
        -((rate * 2**20 - 4 * k * e * 2**i) // (rate * 2**21))
        for i in range(21)
        for e in (1149401, 1448155, 1824561)
    }
    starts = [0, *sorted(start for start in edges if 0 < start < k)]
    firsts = list(accumulate(map(unfold, series(decoder, len(starts)))))
    changes = [unfold(u) for u in series(decoder, len(starts) * (frames - 1))]
    codes = [
        list(accumulate(changes[b * (frames - 1) :][: frames - 1], initial=first))
        for b, first in enumerate(firsts)
    ]

    decide, state, last, usual = decider(decoder), 0, [0] * k, [0] * k
    spectra = np.zeros((frames, k, 1))
    for f in range(frames):
        near = wide = usual[0]
        sizes = []
        for i in range(k):
            around = sum(at(row, i - 1) + 2 * row[i] + at(row, i + 1) for row in (last, usual))
            expected = (6 * near + 2 * wide + around) >> 4 if f else near
            raw = max((expected >> 8) - 2, 0)
            size_class, q = 12 + ((expected >> 6) & 3) if raw else expected >> 6, 0
            while q < 14 and decide(size_class, state & 1, q):
                q += 1
            if q == 14:
                q = min(q + decoder.gamma(), 2**24)
            q = min(q * 2**raw + decoder.bits(raw), 2**24)
            if q and decoder.bits(1):
                q = -q
            value = 2 * q - (state & 1) * sign(q)
            state = (state >> 1) ^ (166 * (state & 1)) ^ (121 * (q & 1))
            sizes.append(4 * log(1 + abs(value)))
            near += (sizes[i] - near) >> 2
            wide += (sizes[i] - wide + 8) >> 4
            code = codes[bisect_right(starts, i) - 1][f]
            spectra[f, i] = value * 2 ** (clip(code, -1920, 576) / 12)
        usual = [u + ((s - u + 2) >> 2) if f else s for u, s in zip(usual, sizes, strict=True)]
        last = sizes
    return synthesize(list(spectra))[k // 2 :][:n]
