from itertools import chain

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from flexq.codec.framer import Framer
from flexq.codec.transform import mlt
from flexq.codec.transform.span import SpanCutter
from flexq.codec.transform.synthesis import Segment, Stitcher


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.sampled_from([16, 48, 128]))
def test_any_splits_keep_energy_and_invert(splits, k):
    splits = np.array(splits, np.int8)
    signal = np.random.default_rng(k).standard_normal(len(splits) * k).astype(np.float32)
    spectra = mlt.transform(signal, k, splits)
    assert np.sum(spectra**2) == pytest.approx(np.sum(signal**2), rel=1e-5)
    assert np.allclose(mlt.inverse(spectra, splits), signal, atol=1e-5)


@pytest.mark.parametrize("k", [2, 4, 6, 18, 20, 98, 320, 864, 1920, 2 * 7 * 11, 2 * 509])
def test_the_cosine_transform_is_scipys_whatever_the_other_rows(k):
    rows = np.random.default_rng(k).standard_normal((11, k)).astype(np.float32)
    spectra = mlt.cosine(rows, np.zeros(11, np.int8))
    assert np.abs(spectra - scipy.fft.dct(rows.astype(float), 4, norm="ortho")).max() < 4e-6
    assert np.array_equal(mlt.cosine(rows[5:6], np.zeros(1, np.int8)), spectra[5:6])


def test_an_inner_frame_is_the_textbook_mlt():
    k = 32
    signal = np.random.default_rng(0).standard_normal(4 * k).astype(np.float32)
    n = np.arange(2 * k)
    window = np.sin(np.pi * (n + 0.5) / (2 * k))
    basis = np.sqrt(2 / k) * np.cos(np.pi / k * np.outer(np.arange(k) + 0.5, n + 0.5 - k / 2))
    assert np.allclose(
        mlt.transform(signal, k)[1], basis @ (window * signal[k // 2 :][: 2 * k]), atol=1e-5
    )


@given(st.integers(0, 700), st.integers(1, 4), st.sampled_from([0, 2]), st.integers(1, 300))
def test_spans_and_stitching_give_the_input_back(length, frames, live_split, chunk):
    k, rng = 32, np.random.default_rng(length)
    signal = (rng.standard_normal((length, 2)) * rng.random((length, 1)) ** 12).astype(np.float32)
    cutter, stitcher = SpanCutter(2, k, frames, live_split=live_split), Stitcher(1000, 2, k)
    spans = [
        span for at in range(0, length, chunk) for span in cutter.push(signal[at : at + chunk])
    ]
    pieces = []
    for span in spans + cutter.finish():
        steps = None if live_split else np.full((2, span.frames), 0.01)
        spectra, splits = span.transform(2, steps)
        lapped = mlt.cosine(spectra, splits).reshape(2, -1)
        pieces.append(stitcher.join(Segment(lapped, splits, span.length, np.zeros(2, np.float32))))
    result = np.concatenate([*pieces, stitcher.finish()])
    assert result.shape == signal.shape
    assert np.allclose(result, signal, atol=1e-5)


@given(st.integers(1, 300), st.sampled_from([0, 2]), st.integers(1, 100), st.floats(0.5, 2))
def test_live_frames_are_those_of_a_span(length, live_split, chunk, keenness):
    k, rng = 32, np.random.default_rng(length)
    signal = (rng.standard_normal((length, 2)) * rng.random((length, 1)) ** 12).astype(np.float32)
    cutter, framer = SpanCutter(2, k, 99, 0, live_split, keenness), Framer(2, k, live_split)
    framer.follows_dc, framer.keenness = False, keenness
    (span,) = [*cutter.push(signal), *cutter.finish()]
    pushed = (framer.push(signal[at : at + chunk]) for at in range(0, length, chunk))
    frames = [
        (spectra, split.item())
        for run in chain(pushed, [framer.finish()])
        for spectra, split, _ in run
    ]
    spectra, splits = span.transform()
    assert [split for _, split in frames] == splits.tolist()
    assert np.array_equal(np.hstack([frame for frame, _ in frames]), spectra)
