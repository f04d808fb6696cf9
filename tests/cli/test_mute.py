"""`flexq mute`: the ranges are silent, the rest is kept, and nothing tells what they held."""

import io
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import flexq
from flexq import metrics
from flexq.bitstream.stored import StoredStream
from flexq.codec.decoder import Driver
from flexq.codec.model.choice import model_for
from flexq.files.cutting import cut_file
from flexq.files.muting import mute_file

RATE = 16000
OLD = Path(__file__).parents[1] / "vectors" / "release-0.1.0"
# The options, and the least SNR in dB of what is kept against the decode that it came from.
KINDS = {
    "default": ({}, 20),
    "rate": ({"bitrate": 12}, 15),
    "snr": ({"snr": 25}, 40),
    "ce": ({"mode": "ce"}, 25),
    "cr": ({"mode": "cr"}, 25),
    "cbr": ({"mode": "cbr"}, 12),
    "band": ({"band_snr": 10}, np.inf),
    "lossless": ({"lossless": True}, np.inf),
}
LOSSY = list(KINDS)[:-1]


def mute(data, *ranges, rate=RATE, channel=None):
    times = [(start / rate, stop / rate) for start, stop in ranges]
    mute_file(io.BytesIO(data), muted := io.BytesIO(), times, channel)
    return muted.getvalue()


def stored(data):
    return StoredStream(io.BytesIO(data))


def payloads(data):
    return [block.payload for block in stored(data).blocks(range(1000))]


def outside(samples, start, stop, margin):
    return np.delete(samples, slice(max(start - margin, 0), stop + margin), axis=0)


@pytest.fixture(scope="module")
def long_speech(speech):
    return np.concatenate([speech, speech[::-1], speech[:30000]])


@pytest.mark.parametrize("kind", KINDS)
def test_the_range_is_silent_and_the_rest_is_kept(long_speech, kind):
    options, least = KINDS[kind]
    tags = flexq.Metadata({"case": "4711"})
    data = flexq.encode(long_speech, RATE, sample_format="int16", metadata=tags, **options)
    start, stop = 40001, 110000
    muted, before = mute(data, (start, stop)), flexq.decode(data)[0]
    after, margin = flexq.decode(muted)[0], {"lossless": 0, "band": 5000}.get(kind, 1200)
    assert len(after) == len(before) and not after[start:stop].any()
    assert metrics.snr(*(outside(each, start, stop, margin) for each in (before, after))) >= least
    stream, size = stored(muted), stored(data).header.block_length
    assert stream.header.metadata == tags and stream.end.source_hash is None
    assert stream.header.muted.ranges == (range(start, stop),)
    is_copied = [old == new for old, new in zip(payloads(data), payloads(muted), strict=True)]
    assert is_copied == [not start // size <= n <= stop // size for n in range(len(is_copied))]


PLACES = st.builds(
    lambda block, offset: max(2 * RATE * block + offset, 0),
    st.integers(0, 2),
    st.integers(-700, 700) | st.integers(0, 20000),
)
RANGES = st.tuples(PLACES, PLACES).map(sorted).filter(lambda ends: ends[0] < ends[1])


@settings(max_examples=12)
@given(RANGES, st.sampled_from(["int16", "float32"]), st.sampled_from([None, 2]))
def test_lossless_streams_that_differ_only_inside_become_the_same(speech, ends, kind, channel):
    (start, stop), results = ends, []
    first = np.stack([speech, speech[::-1] / 2], axis=1)[:70000]
    first = (first * 32768).astype(kind) if kind == "int16" else first
    second, start = first.copy(), min(start, len(first) - 1)
    second[start:stop, channel and 1 :] = -1
    for samples in first, second:
        data = flexq.encode(samples, RATE, lossless=True)
        results.append(mute(data, (start, stop), channel=channel))
    assert results[0] == results[1]
    expected = flexq.decode(data)[0]
    expected[start:stop, channel and 1 :] = 0
    assert flexq.decode(results[0])[0].tobytes() == expected.tobytes()


def held(data):
    """The energy of all that the blocks hold, a band block's reach past its ends included."""
    stream = stored(data)
    driver = Driver(stream.header, model_for(stream.header, None), 1)
    blocks = stream.blocks(range(1000))
    if stream.header.mode == "band":
        return max(map(len, payloads(data))) > 40  # more than silence takes
    return sum(
        np.square(part.lapped + part.dc[:, None]).sum() for _, part in driver.segments(blocks)
    )


@pytest.mark.parametrize("kind", LOSSY)
@settings(max_examples=4)
@example([2 * RATE + 30, 4 * RATE - 30])
@given(RANGES)
def test_a_sound_in_silence_leaves_nothing(kind, ends):
    """No block holds a coefficient or a DC, not even one that was copied from beside the range."""
    (start, stop), results = ends, []
    time = np.arange(stop - start)
    for secret in 0.3 + 0.5 * np.sign(np.sin(time / 20)), 0.01 * np.sin(time) * (time % 999 < 99):
        samples = np.zeros(6 * RATE + 900, np.float32)
        samples[start:stop] = secret
        results.append(mute(flexq.encode(samples, RATE, **KINDS[kind][0]), (start, stop)))
    assert not held(results[0]) and not held(results[1])


def level(samples, hertz):
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), RATE)) ** 2
    return 10 * np.log10(spectrum[hertz - 50 : hertz + 50].mean() + 1e-12)


@pytest.mark.parametrize("kind", LOSSY)
def test_the_sound_beside_a_range_does_not_tell_which_tone_it_held(kind):
    """A frame's noise, or the holes that coarse steps leave, would have the tone's frequency."""
    noise = 0.003 * np.random.default_rng(0).standard_normal(6 * RATE)
    ranges = [(start, start + 4000) for start in range(8000, 90000, 16111)]
    tones, contrasts = (770, 1336), []
    for hertz in tones:
        samples = noise.copy()
        for start, stop in ranges:
            samples[start:stop] += 0.5 * np.sin(2 * np.pi * hertz * np.arange(4000) / RATE)
        after = flexq.decode(mute(flexq.encode(samples, RATE, **KINDS[kind][0]), *ranges))[0]
        heard = np.flatnonzero(after)
        lasts = [heard[heard < start].max(initial=start - 5500) for start, _ in ranges]
        beside = [after[last - 600 : last] for last in lasts]
        contrasts.append(np.mean([level(x, tones[0]) - level(x, tones[1]) for x in beside]))
    assert abs(contrasts[0] - contrasts[1]) < 6


def test_noise_that_was_measured_in_the_range_goes_too(speech):
    noise = 1e-4 * np.random.default_rng(0).standard_normal(10 * RATE)
    data = flexq.encode(np.concatenate([speech[: 4 * RATE], noise, speech]), RATE)
    stream = stored(data)
    driver = Driver(stream.header, model_for(stream.header, None), 1)
    ((_, segment),) = driver.segments(stream.blocks(range(8, 9)))
    assert segment.side.backgrounds[0].frames.all()
    size = stream.header.block_length
    after = flexq.decode(mute(data, (8 * size + 7000, 8 * size + 8000)))[0]
    assert not after[8 * size + 500 : 9 * size - 500].any() and after[7 * size :][:9000].any()


@pytest.mark.parametrize("kind", LOSSY)
def test_one_channel_is_muted_unless_it_was_coded_with_another(speech, kind):
    options, least = KINDS[kind]
    call = np.stack([speech, np.roll(speech[::-1], 9000)], axis=1)
    data = flexq.encode(call, RATE, **options)
    before, after = flexq.decode(data)[0], flexq.decode(mute(data, (20000, 50000), channel=2))[0]
    assert not after[20000:50000, 1].any()
    assert metrics.snr(before[:, 0], after[:, 0]) >= least - 3 or kind == "cbr"
    assert np.mean(after[20000:50000, 0] == 0) < 0.1
    if kind not in ("cr", "band"):
        data = flexq.encode(np.outer(speech, [1, 0.6]), RATE, **options)
        with pytest.raises(flexq.AudioError, match="coded together with another"):
            mute(data, (20000, 50000), channel=2)


@pytest.mark.parametrize("path", sorted(OLD.glob("stereo-*.fxq")), ids=lambda path: path.stem)
def test_format_1_keeps_its_blocks(path):
    data = path.read_bytes()
    before, rate = flexq.decode(data)
    start, stop = rate // 2, rate
    muted = mute(data, (start, stop), rate=rate)
    after = flexq.decode(muted)[0]
    assert not after[start:stop].any() and payloads(muted)[1:] == payloads(data)[1:]
    assert metrics.snr(*(outside(each, start, stop, rate // 8) for each in (before, after))) > 10


def test_a_stream_with_two_models_and_a_trim():
    data = (OLD.parent / "format-2" / "cut-speech48-v2-and-music48-v2.fxq").read_bytes()
    header, before = stored(data).header, flexq.decode(data)[0]
    assert header.trim and header.second_model_hash
    for start, stop in (0, 9000), (5000, len(before)):
        after = flexq.decode(mute(data, (start, stop), rate=header.rate))[0]
        assert len(after) == len(before) and not after[start:stop].any()
    assert not flexq.decode(mute(data, (0, len(before)), rate=header.rate))[0].any()


def test_marks_add_up_and_move_with_a_cut(speech):
    data = flexq.encode(speech, RATE, lossless=True)
    muted = mute(mute(data, (100, 200), (150, 300)), (40000, 50000))
    assert stored(muted).header.muted.ranges == (range(100, 300), range(40000, 50000))
    cut_file(io.BytesIO(muted), part := io.BytesIO(), {"start": 1, "duration": 2})
    assert stored(part.getvalue()).header.muted.ranges == (range(24000, 32000),)


def test_what_was_measured_on_a_wav_file_goes(run, speech):
    for name, peak in ("x", 1111), ("y", 2222):
        samples = (speech * 32768).astype("<i2")
        samples[16000:17000] = peak
        bext = b"call".ljust(346, b"\0") + b"\2\0" + bytes(64) + struct.pack("<5h", *[peak] * 5)
        chunks = {b"fmt ": struct.pack("<HHIIHH", 1, 1, RATE, 2 * RATE, 2, 16)}
        chunks |= dict.fromkeys([b"PEAK", b"levl", b"ovwf"], struct.pack("<4i", *[peak] * 4))
        chunks |= {b"bext": bext + bytes(180), b"data": samples.tobytes()}
        body = b"".join(key + struct.pack("<I", len(data)) + data for key, data in chunks.items())
        Path(f"{name}.wav").write_bytes(b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body)
        run("encode", f"{name}.wav", "--lossless")
        assert (
            "left out the chunks ovwf" in run("mute", f"{name}.fxq", "1-0:02", "--in-place").stderr
        )
    assert Path("x.fxq").read_bytes() == Path("y.fxq").read_bytes()
    assert stored(Path("x.fxq").read_bytes()).header.metadata.chunks[0][1].startswith(b"call")


def test_the_command_replaces_nothing_by_a_slip(run):
    run("encode", "a.wav", "--lossless")
    data = Path("a.fxq").read_bytes()
    for status, said, arguments in [
        (2, "cannot be undone", ["1-2"]),
        (2, "cannot be undone", ["1-2", "--in-place", "-o", "b.fxq"]),
        (2, "does not end after", ["2-1", "--in-place"]),
        (2, "not a range", ["2", "--in-place"]),
        (2, "past the end", ["1-2", "1:05-1:06", "--in-place"]),
        (2, "holds no samples", ["1-1.00001", "--in-place"]),
        (2, "no channel 2", ["1-2", "--channel", "2", "--in-place"]),
        (1, "never replaced", ["1-2", "-o", "a.fxq", "--force"]),
    ]:
        assert said in run("mute", "a.fxq", *arguments, status=status).stderr
    assert Path("a.fxq").read_bytes() == data
    damaged = data[:-3000] + b"?" + data[-2999:]
    Path("a.fxq").write_bytes(damaged)
    assert "damaged at" in run("mute", "a.fxq", "0-1", "--in-place", status=1).stderr
    assert Path("a.fxq").read_bytes() == damaged
    assert sorted(path.name for path in Path().iterdir()) == ["a.fxq", "a.wav"]


def test_in_place_keeps_permissions_and_tells_of_other_links(run):
    run("encode", "a.wav")
    Path("a.fxq").chmod(0o640)
    os.link("a.fxq", "b.fxq")
    mode = Path("a.fxq").stat().st_mode
    assert "hard links keep the sound" in run("mute", "a.fxq", "4-", "--in-place").stderr
    assert Path("a.fxq").stat().st_mode == mode
    assert not flexq.read("a.fxq", start=4)[0].any() and flexq.read("b.fxq", start=4)[0].any()
