"""Seeded damage to every kind of stream: each trial gives the right audio or a clean error.

FLEXQ_DAMAGE_TRIALS=3600 pytest -n0 -s tests/test_damage.py runs a long campaign and prints counts.
"""

import io
import os
import random
from collections import Counter
from functools import cache
from itertools import accumulate

import numpy as np
import pytest
import renew
from stored_streams import VECTORS

import flexq
from flexq.bitstream.stored import StoredStream
from reference.container import read_stream

OPTIONS = {mode: {"mode": mode, "bitrate": 12} for mode in ("vbr", "cbr", "ce", "cr")}
OPTIONS |= {"lossless": {"lossless": True}, "band": {"band_snr": 10}}
MODES = list(OPTIONS)
KINDS = [*MODES, "cut", "two models", "format 1"]
TRIALS = int(os.environ.get("FLEXQ_DAMAGE_TRIALS", "360")) // len(KINDS)
RATE = 8000


@pytest.fixture(scope="module")
def streams(speech):
    """For a kind: a stream of three blocks or more, its audio, and another stream like it."""

    def coded(mode):
        options = {**OPTIONS[mode], "metadata": renew.METADATA}
        return [flexq.encode(clip, RATE, **options) for clip in (speech[::2], speech[::-2])]

    others = {
        "cut": lambda: [renew.cut(data, 0.4, 5) for data in coded("ce")],
        "two models": lambda: [renew.switching("ce", bitrate=rate) for rate in (8, 9)],
        "format 1": lambda: [
            (VECTORS / "release-0.1.0" / f"stereo-{mode}.fxq").read_bytes() for mode in ("ce", "cr")
        ],
    }

    @cache
    def make(kind):
        ours, theirs = others[kind]() if kind in others else coded(kind)
        return ours, flexq.decode(ours)[0], theirs

    return make


def records_of(data):
    """Header, each block, and the index with the end mark."""
    stream = StoredStream(io.BytesIO(data))
    blocks = [data[found.start : found.stop] for found in stream.scan(0, len(data))]
    return [data[: stream.blocks_start], *blocks, data[stream.blocks_stop :]]


def place(rng, data):
    """Half the time near the edge of a record, where the framing is."""
    edge = rng.choice([0, *accumulate(map(len, records_of(data)))]) + rng.randint(-30, 30)
    return min(max(edge, 0), len(data) - 1) if rng.random() < 0.5 else rng.randrange(len(data))


def flip(rng, data, other):
    damaged = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        damaged[place(rng, data)] ^= 1 << rng.randrange(8)
    return bytes(damaged)


def cut(rng, data, other):
    start, stop = sorted([place(rng, data), place(rng, data)])
    return rng.choice([data[:stop], data[start:], data[:start] + data[stop:]])


def overwrite(rng, data, other):
    start, size = place(rng, data), rng.choice([2, 16, 512, 4096])
    filling = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size), other[start:][:size]])
    return data[:start] + filling + data[start + size :]


def splice(rng, data, other):
    parts, foreign = records_of(data), records_of(other)
    at = rng.randrange(len(parts))
    start, stop = rng.choice([(at, at + 1), (at, at), (at, len(parts))])
    parts[start:stop] = rng.choice(
        [foreign[start:stop], [rng.choice(parts)], [rng.choice(foreign)]]
    )
    return b"".join(parts)


def salvage(data):
    return flexq.read(io.BytesIO(data), salvage=True)[0], flexq.verify(io.BytesIO(data))


def is_right_outside(damage, samples, whole, rate=RATE):
    """Whether `samples` equal `whole`, on its timeline, wherever no damage was reported."""
    trusted = np.ones(len(whole), bool)
    for fault in damage:
        if fault.start is not None:
            trusted[round(fault.start * rate) : round(min(fault.end, 99) * rate)] = False
    kept = trusted[: len(samples)]
    return not trusted[len(samples) :].any() and np.array_equal(
        samples[kept], whole[: len(samples)][kept]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_damage_never_gives_wrong_audio_silently(streams, kind):
    data, whole, other = streams(kind)
    other_whole, rate = flexq.decode(other)
    counts = Counter()
    for trial in range(TRIALS):
        rng = random.Random(f"{kind} {trial}")
        damaged = data
        while damaged in (data, other):
            damaged = rng.choice([flip, cut, overwrite, splice])(rng, data, other)
        with pytest.raises(flexq.StreamError):
            flexq.decode(damaged)
        with pytest.raises(flexq.StreamError):
            flexq.read(io.BytesIO(damaged))
        try:
            part = flexq.read(io.BytesIO(damaged), start=2.5, duration=1)[0]
            assert np.array_equal(part, whole[5 * rate // 2 :][:rate]), trial
            counts["range intact"] += 1
        except flexq.StreamError:
            counts["range refused"] += 1
        try:
            samples, damage = salvage(damaged)
        except flexq.StreamError:
            start, *blocks, end = records_of(data)
            has_an_end = damaged.startswith(start) or damaged.endswith(end)
            assert not (has_an_end and any(block in damaged for block in blocks)), trial
            counts["all lost"] += 1
            continue
        assert damage and np.isfinite(samples).all(), trial
        # Of a file that is partly each of two streams, salvage may take either.
        assert any(is_right_outside(damage, samples, w, rate) for w in (whole, other_whole)), trial
        counts["salvaged"] += 1
    print(kind, dict(counts))
    assert counts["salvaged"] > counts["all lost"]


@pytest.mark.parametrize("mode", MODES)
def test_salvage_conceals_only_the_damaged_block(streams, mode):
    data, whole, _ = streams(mode)
    parts = records_of(data)
    samples, (fault,) = salvage(b"".join([*parts[:2], parts[2][:-9], *parts[3:]]))
    block = read_stream(data)[0]["block_length"] / RATE
    assert block - 0.05 < fault.start <= block and 2 * block <= fault.end < 2 * block + 0.05
    assert len(samples) == len(whole) and is_right_outside([fault], samples, whole)
    assert np.abs(samples).max() < 2 * np.abs(whole).max()


def test_salvage_recovers_everything_from_a_lost_header(streams):
    data, whole, _ = streams("ce")
    samples, (fault,) = salvage(bytes(30) + data[30:])
    assert np.array_equal(samples, whole) and "header" in str(fault)
