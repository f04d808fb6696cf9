"""A block of mode `lossless`, and the wrapper, from docs/format-lossless.md."""

import struct
import zlib
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from reference.codes import series, signed, unfold
from reference.container import Bytes, Header
from reference.notation import clip
from reference.prediction import Sampler, predict
from reference.range_decoder import RangeDecoder

WORDS = {"int16": "<i2", "int24": "<i4", "int32": "<i4", "float32": "<f4", "float64": "<f8"}

Channel = tuple[list[int], list[int]]  # its words and its indices


def read_block(
    payload: bytes, n: int, channels: int, sample_format: str, variant: int, tools: set[str]
) -> np.ndarray:
    """Samples (n, channels) at full scale 1. The set `tools` gains the names of those in use."""
    kind = np.dtype(WORDS[sample_format])
    if len(payload) == n * channels * kind.itemsize:
        tools.add("stored")
        words = np.frombuffer(payload, kind).reshape(n, channels)
    else:
        decoder = RangeDecoder(payload)
        decoded: list[Channel] = []
        for c in range(channels):
            link = decoder.gamma() if c else 0
            source = decoded[decoder.bits((c - 1).bit_length())] if link else None
            tools.add(["alone", "partner", "copy"][link])
            if source is not None and link == 2:
                decoded.append(source)
            else:
                decoded.append(read_channel(decoder, n, source, kind, tools))
        unsigned = [[word % 256**kind.itemsize for word in words] for words, _ in decoded]
        words = np.array(unsigned, f"<u{kind.itemsize}").T.view(kind)
    if kind.kind == "f":
        return words
    samples = words / 2 ** (int(sample_format[3:]) - 1)
    return np.where((variant == 2) & (words == -4), -0.0, samples)


def read_channel(
    decoder: RangeDecoder, n: int, source: Channel | None, kind: np.dtype, tools: set[str]
) -> Channel:
    edges = list(accumulate(series(decoder, 2 * decoder.gamma())))
    kept = [t for t in range(n) if bisect_right(edges, t) % 2 == 0]
    tools.update(["repeats"] if edges else [])
    partner = source and [source[1][t] for t in kept]
    indices = integers(decoder, len(kept), partner, tools)
    values = undo_gain(decoder, indices, tools) if decoder.bits(1) else indices
    words = floats(decoder, values, kind, tools) if kind.kind == "f" else values
    places = [bisect_right(kept, t) - 1 for t in range(n)]
    return [words[at] for at in places], [indices[at] for at in places]


def undo_gain(decoder: RangeDecoder, indices: list[int], tools: set[str]) -> list[int]:
    spacing, offset = (decoder.gamma() * 2**24 + decoder.bits(24) for _ in range(2))
    truncates, distinct, values = decoder.bits(1), sorted(set(indices)), {}
    tools.add("truncation" if truncates else "gain")
    for i, u in zip(distinct, series(decoder, len(distinct)), strict=True):
        p = (i * spacing + offset) >> 24
        values[i] = p + (truncates and p < 0) + unfold(u)
    return [values[i] for i in indices]


def floats(decoder: RangeDecoder, values: list[int], kind: np.dtype, tools: set[str]) -> list[int]:
    p, top = 23 if kind.itemsize == 4 else 52, 8 * kind.itemsize - 1
    if decoder.bits(1):
        tools.add("multiples")
        (gain,) = struct.unpack("<d", decoder.bits(63).to_bytes(8, "little"))
        distinct, table = sorted({abs(value) for value in values} - {0}), {0: 0}
        for m, u in zip(distinct, series(decoder, len(distinct)), strict=True):
            table[m] = int.from_bytes(np.array(m * gain, kind).tobytes(), "little") + unfold(u)
        words = [table[abs(value)] for value in values]
    else:
        unit, most, precision = decoder.bits(12), decoder.bits(12), min(decoder.bits(6), p + 1)
        tools.add("low bits" if most else "whole floats")
        words = []
        for m in map(abs, values):
            b = m.bit_length()
            w = clip(precision - b, 0, most) if m else 0
            significand = ((m * 2**w + decoder.bits(w)) << (p + 1)) >> (b + w)
            words.append((unit + b - p - 1) * 2**p + significand - 2**p)
    words = [word + (value < 0) * 2**top for word, value in zip(words, values, strict=True)]
    zeros = [t for t, value in enumerate(values) if value == 0]
    heads, tails = series(decoder, len(zeros)), series(decoder, len(zeros))
    for t, head, tail in zip(zeros, heads, tails, strict=True):
        words[t] = (head & 1) * 2**top + (head >> 1) * 2**p + tail
    return words


def integers(
    decoder: RangeDecoder, n: int, partner: list[int] | None, tools: set[str]
) -> list[int]:
    least = signed(decoder)
    greatest = least + decoder.gamma()
    width = (greatest - least).bit_length()
    if least == greatest or decoder.bits(1):
        tools.add("plain" if width else "constant")
        return [least + decoder.bits(width) for _ in range(n)]
    centre = least + decoder.bits(width)
    dropped, differences = decoder.gamma(), decoder.gamma()
    memory, shape = decoder.bits(2) + 3, decoder.bits(3)
    low, high = (least - centre) >> dropped, (greatest - centre) >> dropped
    used, tilts = [], []
    if g := decoder.gamma():
        first = signed(decoder)
        used = list(accumulate((1 + gap for gap in series(decoder, g)), initial=first))
        tilts = [unfold(u) for u in series(decoder, g)]
    found = {"dropped": dropped, "list": used, "tilts": any(tilts), "differences": differences > 1}
    tools.update(name for name, is_used in found.items() if is_used)
    sample = Sampler(decoder, shape, low, high, used, tilts)
    partner = partner and [index >> dropped for index in partner]
    x = predict(sample, n, high - low, partner, differences, memory)
    tools.update(["escape"] if sample.has_escaped else [])
    return [centre + value * 2**dropped + decoder.bits(dropped) for value in x]


def unwrap(header: Header, coding: str) -> tuple[int, bytes, bytes] | None:
    """The length, head and tail in a header's wrapper, or None if its seal is not right."""
    wrapper = Bytes(header["wrapper"])
    length = wrapper.varint(0, 2**48)
    described = varint(header["rate"]) + varint(header["channels"]) + coding.encode()
    if wrapper.integer(4) != zlib.crc32(described + header["without_wrapper"]):
        return None
    shared = [content for _, content in header["chunks"]] + [p[3] for p in header["pictures"]]
    sides = []
    for _ in range(2):
        sides.append(wrapper.string())
        while number := wrapper.varint(0, len(shared)):
            sides[-1] += shared[number - 1] + wrapper.string()
    return length, sides[0], sides[1]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([128 + value % 128]) + varint(value >> 7)
