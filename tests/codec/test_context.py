"""The second generation's context model, on indices and envelopes that no encoder would choose."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flexq.bitstream import range_coder as rc
from flexq.codec import trellis
from flexq.codec.learned import context
from flexq.codec.learned import distribution as dist
from flexq.codec.learned.context import counts
from flexq.codec.learned.network import MAX_ACTIVATION
from flexq.codec.learned.part import EAR, FRAME_GRAIN, PARTS, WAVEFORM, Part
from flexq.codec.learned.pitch import LONGEST, SHORTEST
from flexq.codec.learned.selection import place
from flexq.codec.learned.shaping import MAX_RATIO, UNCODED, Grid
from flexq.codec.model.choice import built_in
from flexq.codec.model.file import Model
from flexq.codec.model.table import BUILT_IN
from reference import networks
from reference.channel import read_values
from reference.range_decoder import RangeDecoder
from reference.steps import Layout

MODELS = [row.name for row in BUILT_IN if row.name.endswith("-v2")]
RATES = [1000, 4321, 11025, 44100]
NO_INDICES = np.empty(0, np.int32)


def random_block(rng, part, frames):
    """Splits, edges and a grid. Neighbouring frames often share their split and their voice."""
    splits = np.repeat(rng.integers(0, part.max_split + 1, frames), 2)[:frames].astype(np.int8)
    splits[rng.random(frames) < 0.3] = 0
    if part.name == WAVEFORM:
        k = part.frame_length
        bandwidth = min(FRAME_GRAIN * rng.integers(2 * k // FRAME_GRAIN), k)
        flat = np.zeros((frames, 1), np.int32)
        return splits, np.array([0, bandwidth]), Grid(flat, flat, flat, 0)
    shape = (frames, len(part.edges) - 1)
    steps = rng.integers(-400, 400, shape, np.int32)
    ratios = rng.choice([-700, -100, 0, 100, MAX_RATIO], shape).astype(np.int32)
    grid = Grid(steps + ratios, steps, ratios, 0)
    ratios[rng.random(shape) < 0.25] = UNCODED
    if "pitch" in part.stages:
        periods = rng.choice([0, SHORTEST, 20_000, 21_000, 22_000, LONGEST], frames)
        grid = grid._replace(periods=periods.astype(np.int32))
    return splits, part.edges, grid


def random_indices(rng, edges, grid, limits):
    """Runs of indices for the coded bands, each within one of the `limits`, which a few reach."""
    count = ((grid.ratios != UNCODED) @ np.diff(edges)).sum()
    limit = np.repeat(rng.choice(limits, count), rng.integers(1, 60, count))[:count]
    return np.rint(limit * rng.uniform(-1.1, 1.1, count).clip(-1, 1)).astype(np.int32)


def encode(indices, block, part):
    encoder = rc.encoder(100 * len(indices))
    values = context.code(encoder, False, indices, *block, part.context)
    return rc.finish(encoder), values


def decode(data, block, part):
    return context.code(rc.decoder(data), True, NO_INDICES, *block, part.context)


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("model", MODELS)
def test_any_indices_read_back_and_any_bytes_decode(model, name):
    rng = np.random.default_rng([MODELS.index(model), PARTS.index(name)])
    for rate in RATES:
        part = built_in(model).cached(Part, name, rate)
        for limits in [[0], [0, 1, 3], [0, 2, 40, 3000, dist.MAX_INDEX], [dist.MAX_INDEX]]:
            splits, edges, grid = block = random_block(rng, part, rng.integers(1, 9))
            indices = random_indices(rng, edges, grid, limits)
            where = (part.frame_length, splits, edges, (grid.ratios != UNCODED).astype(np.float32))
            expected = place(trellis.points(part.context.states, indices), *where)
            data, values = encode(indices, block, part)
            assert np.array_equal(values, expected)
            assert np.array_equal(decode(data, block, part), expected)
        for data in [b"", b"\xff" * 4000, rng.bytes(4000)]:
            values = decode(data, block, part)
            assert np.abs(values).max() <= 2 * dist.MAX_INDEX
            assert not values[place(np.ones_like(indices), *where) == 0].any()


@pytest.mark.parametrize(
    ("model", "name"), [("speech16-v2", EAR), ("music48-v2", EAR), ("music48-v2", WAVEFORM)]
)
def test_the_reference_reads_the_same_values(model, name):
    """Frames have 80 bins, so that rows end inside a group."""
    rng, model = np.random.default_rng(1), built_in(model)
    rate = -(-80 * model.rate // int(model.arrays[f"{name}.frame"]))
    part, plain = model.cached(Part, name, rate), networks.Part(model.arrays, name, rate)
    splits, edges, grid = random_block(rng, part, 10)
    edges = np.append(edges[:-1], 80)
    block = splits, edges, grid
    grids = (grid.levels.tolist(), grid.steps.tolist(), (grid.ratios != UNCODED).tolist())
    layout = Layout(splits.tolist(), list(pairwise(edges.tolist())), *grids, grid.periods.tolist())
    assert {0, part.max_split} <= set(splits) and part.frame_length == 80
    indices = random_indices(rng, edges, grid, [0, 0, 0, 1, 2, 5, 40, 3000, dist.MAX_INDEX])
    for data in [encode(indices, block, part)[0], rng.bytes(100) + b"\xff" * 20]:
        frames = read_values(RangeDecoder(data), plain, layout)
        assert np.array_equal([np.ravel(rows) for rows in frames], decode(data, block, part))


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from(["flat", "step", "any"]))
def test_counts_rise_strictly_for_any_model(seed, is_extreme, curve):
    rng, usual = np.random.default_rng(seed), dist.make_tables()

    def draw(low, high, shape):
        if is_extreme:
            return rng.choice([low, high], shape)
        return rng.integers(low, high + 1, shape)

    ceiling, size = rc.TOTAL - 512, len(usual["logistic"])
    logistic = {
        "flat": np.full(size, draw(0, ceiling, 1)),
        "step": ceiling * (np.arange(size) > rng.integers(size)),
        "any": np.sort(draw(0, ceiling, size)),
    }[curve]
    powers = draw(2**14, 2**15, usual["powers"].shape)
    arrays = {"logistic": logistic.astype(np.int32), "powers": powers.astype(np.int32)}
    tables = dist.read_tables(Model.from_arrays(16000, arrays))
    shapes = draw(-MAX_ACTIVATION, MAX_ACTIVATION, (len(counts.KINDS), counts.KNOTS, counts.SHAPE))
    rows = counts.tabulate(tables, shapes.astype(np.int16)).reshape(-1, 32).astype(int) + 2**15
    assert np.all(rows[:, 0] == 0)
    assert np.all(rows[:, -1] == 65535)
    assert np.diff(rows).min() > 0
