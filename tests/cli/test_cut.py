"""`flexq cut`: exact to the sample, inner blocks copied, and nothing left from outside."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import example, given, settings
from hypothesis import strategies as st

import flexq
from flexq import metrics
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import Driver
from flexq.codec.model.choice import model_for
from flexq.codec.model.table import BUILT_IN
from flexq.files.cutting import cut_file
from reference.decoder import decode as reference_decode

RATE = 16000
VECTORS = Path(__file__).parents[1] / "vectors"
# The options, and the least SNR in dB of a cut's edges against the decode that they came from.
KINDS = {
    "default": ({}, 15),
    "rate": ({"bitrate": 12}, 10),
    "snr": ({"snr": 25}, 40),
    "ce": ({"mode": "ce"}, 25),
    "cr": ({"mode": "cr"}, 25),
    "cbr": ({"mode": "cbr"}, 8),
    "lossless": ({"lossless": True}, np.inf),
    "band": ({"band_snr": 10}, np.inf),
}


def cut(data, start, length, rate=RATE):
    cut_file(
        io.BytesIO(data), part := io.BytesIO(), {"start": start / rate, "duration": length / rate}
    )
    return part.getvalue()


def payloads(data):
    return [block.payload for block in StoredStream(io.BytesIO(data)).blocks(range(1000))]


def everything(data):
    """All that the blocks hold, as one gets it who ignores the trim and the length."""
    stream = StoredStream(io.BytesIO(data))
    header = replace(stream.header, trim=0)
    driver = Driver(header, model_for(header, None), 1)
    blocks = list(stream.blocks(range(1000)))
    if driver.overlap:
        k = 2 * driver.overlap
        blocks[-1] = blocks[-1]._replace(length=-(-blocks[-1].length // k) * k)
    return np.concatenate([*driver.push(blocks), *driver.finish()])[:, 0], stream.header.trim


@pytest.fixture(scope="module")
def long_speech(speech):
    samples = np.concatenate([speech, speech[::-1][:50000]])
    samples[np.arange(1, 5) * 2 * RATE + [-30, 20, -200, 90]] = 0.75  # frames split at the joints
    return samples


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_is_that_range_and_copies_its_inner_blocks(long_speech, kind):
    options, least = KINDS[kind]
    data = flexq.encode(long_speech, RATE, sample_format="int16", **options)
    start, length = 20001, 90000
    part, wanted = cut(data, start, length), flexq.decode(data)[0][start:][:length]
    samples = flexq.decode(part)[0]
    assert flexq.verify(part) == [] and len(samples) == length
    size = StoredStream(io.BytesIO(data)).header.block_length
    first, stop = start // size + 1, (start + length) // size
    assert payloads(part)[1:-1] == payloads(data)[first:stop] and len(part) < 1.4 * len(data)
    inner = slice(first * size - start + 500, stop * size - start - 500)
    assert np.array_equal(samples[inner], wanted[inner])
    for edge in slice(inner.start), slice(inner.stop, None):
        assert metrics.snr(wanted[edge], samples[edge]) >= least
    assert np.array_equal(flexq.read(part, start=3, duration=1)[0], samples[3 * RATE : 4 * RATE])
    # A lapped block that lies just inside the range still holds some sound from outside it.
    shared = set(payloads(cut(data, size - 10, size + 20))) & set(payloads(data))
    assert len(shared) == (kind == "lossless")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("start", "stop"), [(31950, 96040), (32010, 95990), (40000, 41000)])
def test_nothing_from_outside_remains(kind, start, stop):
    """The range is silent but for the pre-echo that its decode has, and all around it is loud."""
    secret = np.random.default_rng(0).uniform(-0.5, 0.5, 6 * RATE + 900).astype(np.float32)
    secret[start:stop] = 0
    data = flexq.encode(secret, RATE, **KINDS[kind][0])
    inside = flexq.decode(data)[0][start:stop]
    held, trim = everything(cut(data, start, stop - start))
    outside = np.delete(held, slice(trim, trim + len(inside)))
    assert np.square(outside).sum() <= 0.3 * np.square(inside).sum()
    assert np.square(held).sum() <= 1.5 * np.square(inside).sum()


NEAR_JOINTS = st.builds(
    lambda block, offset: max(2 * RATE * block + offset, 0),
    st.integers(0, 4),
    st.integers(-400, 400) | st.integers(0, 6000),
)


@pytest.fixture(scope="module")
def precise(long_speech):
    stereo = np.stack([long_speech + 0.2, 0.01 * long_speech[::-1]], 1)
    data = flexq.encode(stereo, RATE, snr=40)
    return data, flexq.decode(data)[0]


@settings(max_examples=5)
@given(NEAR_JOINTS, NEAR_JOINTS, st.integers(0, 200))
@example(32000, 32000, 0)
@example(31999, 64001, 0)
@example(64000, 64001, 0)
def test_any_range_and_a_cut_of_it_join_up(precise, first, second, again):
    data, whole = precise
    start, length = min(first, second), abs(first - second)
    again = min(again, length)
    twice = cut(cut(data, start, length), again, length)
    samples, wanted = flexq.decode(twice)[0], whole[start + again : start + length]
    assert samples.shape == wanted.shape
    assert (np.abs(samples - wanted) <= [2e-3, 2e-5]).all()


def test_a_cut_through_a_change_of_model(speech):
    rate, time = 48000, np.arange(8 * 48000) / 48000
    chord = sum(0.05 * np.sin(2 * np.pi * hertz * time) for hertz in (220, 277, 330, 1109))
    samples = np.concatenate([soxr.resample(np.tile(speech, 2)[: 8 * RATE], RATE, rate), chord])
    data = flexq.encode(samples, rate, snr=30)
    assert len({payload[0] for payload in payloads(data)}) == 2
    whole = flexq.decode(data)[0]
    for start, length in (7 * rate, 4 * rate), (5 * rate, 4 * rate):
        part = flexq.decode(cut(data, start, length, rate))[0]
        assert metrics.snr(whole[start:][:length], part) > 45


@pytest.mark.parametrize("kind", ["default", "snr", "ce", "cr", "cbr"])
def test_format_1_is_cut_into_format_2(kind):
    data = (VECTORS / "release-0.1.0" / f"stereo-{kind}.fxq").read_bytes()
    whole, rate = flexq.decode(data)
    part = cut(data, 0, len(whole) - 100, rate)
    assert flexq.info(part).format == 2 and payloads(part)[0] == payloads(data)[0]
    for stream, start in (
        (part, 0),
        (cut(part, 0, len(whole) - 100, rate), 0),
        (cut(part, 99, len(whole), rate), 99),
    ):
        assert metrics.snr(whole[start:-100], flexq.decode(stream)[0]) > 8
    if kind == "ce":
        plain = reference_decode(part, [row.path for row in BUILT_IN])[0]
        np.testing.assert_allclose(plain, flexq.decode(part)[0], atol=2**-15)


@pytest.mark.parametrize("subtype", ["ALAW", "ULAW", "PCM_32", "DOUBLE"])
def test_a_lossless_cut_gives_the_same_file_as_a_partial_decode(run, speech, subtype):
    soundfile.write("b.wav", speech[:40000] / np.float64(3), 8000, subtype)
    run("encode", "b.wav", "--lossless", "--tag", "title=A call")
    run("cut", "b.fxq", "-o", "part.fxq", "--start", 0.7, "--duration", 3.6)
    run("decode", "b.fxq", "-o", "wanted.wav", "--start", 0.7, "--duration", 3.6)
    run("decode", "part.fxq")
    assert Path("part.wav").read_bytes() == Path("wanted.wav").read_bytes()
    assert "cut from another" in run("verify", "part.fxq", "--against", "b.wav", status=1).stdout


def test_a_users_model_goes_with_the_cut(run, own_model):
    run("encode", "a.wav", "--model", own_model)
    Path("elsewhere").mkdir()
    run("cut", "a.fxq", "-o", "elsewhere/part.fxq", "--start", 1)
    run("verify", "elsewhere")


def test_bad_input_loses_nothing(run):
    run("encode", "a.wav", "--mode", "ce")
    data = Path("a.fxq").read_bytes()
    Path("hurt.fxq").write_bytes(data[:-2000] + bytes(9) + data[-1991:])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments, status, cause in [
        ("a.fxq -o a.fxq --force --start 1", 1, "is an input"),
        ("a.fxq -o hurt.fxq", 1, "already exists"),
        ("a.fxq -o b.wav", 2, "ends in .fxq"),
        ("a.fxq -o . --start 1", 2, "a folder"),
        ("a.fxq -o b.fxq --start 6", 2, "past the end"),
        ("a.fxq -o b.fxq --start nan", 2, "is not a time"),
        ("a.wav -o b.fxq", 1, "not a flexq stream"),
        ("hurt.fxq -o b.fxq --start 1", 1, "hurt.fxq: the stream is damaged at 4.00 s"),
    ]:
        assert cause in run("cut", *arguments.split(), status=status).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    run("cut", "hurt.fxq", "-o", "b.fxq", "--duration", 3)
