import hashlib
import io
import struct
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from odd_files import NOISE, pipe, read

from flexq import AudioError, Metadata
from flexq.bitstream.header import SAMPLE_FORMATS, Header
from flexq.files.audio import wav_out
from flexq.files.audio.excerpts import excerpt
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.pcm import CODINGS, from_pcm, to_float, to_pcm

SUBTYPES = dict(zip(SAMPLE_FORMATS, ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"], strict=True))
METADATA = Metadata(
    {"title": "Été \x1b[2J", "artist": "A", "ieng": "B"},
    0x7,
    ((b"bext", bytes(603)), (b"cue ", b"c")),
)
SAMPLES = (np.arange(-16, 17, dtype=np.float32) / 32).reshape(11, 3)


def header(sample_format="int16", metadata=METADATA):
    return Header("ce", 44100, 3, sample_format, bytes(6), 128, 0, metadata)


@pytest.mark.parametrize("sample_format", SAMPLE_FORMATS)
@pytest.mark.parametrize(("frames", "rewind"), [(11, False), (None, True), (None, False)])
def test_wav_comes_back(sample_format, frames, rewind):
    file = io.BytesIO()
    wav_out.write_wav(file, header(sample_format), [SAMPLES[:4], SAMPLES[4:]], frames, rewind)
    data = file.getvalue()
    assert soundfile.info(io.BytesIO(data)).subtype == SUBTYPES[sample_format]
    assert np.array_equal(soundfile.read(io.BytesIO(data))[0], SAMPLES)
    if frames or rewind:
        assert struct.unpack_from("<I", data, 4)[0] == len(data) - 8
    with pipe(data) as source:
        samples, audio = read(source)
    assert np.array_equal(samples, SAMPLES) and audio.metadata == METADATA


@pytest.mark.parametrize("frames", [11, None])
def test_output_past_the_limit_of_riff_is_rf64(monkeypatch, frames):
    monkeypatch.setattr(wav_out, "RIFF_LIMIT", 100)
    file = io.BytesIO()
    wav_out.write_wav(file, header(), [SAMPLES], frames, rewind=True)
    assert soundfile.info(io.BytesIO(file.getvalue())).format == "RF64"
    assert np.array_equal(soundfile.read(io.BytesIO(file.getvalue()))[0], SAMPLES)


@pytest.mark.parametrize(("frames", "format"), [(715_000_000, "WAVEX"), (716_000_000, "RF64")])
def test_the_limit_of_riff_is_4_gib(tmp_path, frames, format):
    with (tmp_path / "sparse.wav").open("wb") as file:
        file.truncate(file.write(b"".join(wav_out.wav_header(header(), frames))) + 6 * frames)
    info = soundfile.info(tmp_path / "sparse.wav")
    assert (info.format, info.frames) == (format, frames)


@pytest.mark.parametrize("sample_format", ["int16", "int24", "float32"])
@pytest.mark.parametrize(("length", "frames"), [(0, 0), (11, 11), (11, None)])
def test_flac_keeps_samples_and_all_metadata(tmp_path, sample_format, length, frames):
    metadata = replace(METADATA, tags={**METADATA.tags, "site": "Marsh"}, channel_mask=0x103)
    with (tmp_path / "a.flac").open("wb") as file:
        write_flac(file, header(sample_format, metadata), [SAMPLES[:length]], frames, True)
    samples, audio = read(tmp_path / "a.flac")
    assert np.array_equal(samples, SAMPLES[:length]) and audio.metadata == metadata
    stored = to_pcm(SAMPLES[:length], "int16" if sample_format == "int16" else "int24")
    assert (tmp_path / "a.flac").read_bytes()[26:42] == hashlib.md5(stored).digest()
    with soundfile.SoundFile(tmp_path / "a.flac") as sound:
        assert sound.title == metadata.tags["title"]
        assert sound.subtype == ("PCM_16" if sample_format == "int16" else "PCM_24")
        assert not length or np.array_equal(sound.read(), SAMPLES)


def test_flac_takes_768_khz_and_refuses_ten_channels(from_file):
    fast = replace(header(), rate=768_000)
    write_flac(file := io.BytesIO(), fast, [SAMPLES], 11, True)
    assert from_file(file.getvalue())[1].rate == 768_000
    with pytest.raises(AudioError, match="8 channels"):
        write_flac(io.BytesIO(), replace(fast, channels=10), [], 0, True)


def test_wav_takes_768_khz_and_64_channels():
    wide = replace(header("float64", Metadata()), rate=768_000, channels=64)
    wav_out.write_wav(file := io.BytesIO(), wide, [NOISE.reshape(-1, 64)], 1000, True)
    samples, rate = soundfile.read(io.BytesIO(file.getvalue()))
    assert rate == 768_000 and np.array_equal(samples.ravel(), NOISE)


@pytest.mark.parametrize(
    ("peak", "snr", "cause"),
    [
        (12.8, None, "clip"),
        (1.01, None, None),
        (1.01, 40, "clip"),
        (1e-5, 40, "quiet"),
        (1e-3, 40, None),
    ],
)
def test_flac_is_refused_where_24_bits_would_do_harm(peak, snr, cause):
    samples = np.float32(2 * peak * NOISE[:6000].reshape(-1, 3))
    with pytest.raises(AudioError, match=cause) if cause else nullcontext():
        write_flac(io.BytesIO(), header("float32"), [samples], 2000, True, snr)


@pytest.mark.parametrize("sample_format", ["int16", "int24", "int32"])
def test_integers_round_and_saturate(sample_format):
    full = 2 ** (8 * CODINGS[sample_format].width - 1)
    samples = np.array([[0.6 / full], [-0.4 / full], [-1.6 / full], [1], [-7]], np.float32)
    data, width = to_pcm(samples, sample_format), CODINGS[sample_format].width
    values = [data[at : at + width] for at in range(0, len(data), width)]
    assert [int.from_bytes(v, "little", signed=True) for v in values] == [1, 0, -2, full - 1, -full]


@given(st.sampled_from(["int16", "int24"]), st.binary(min_size=60, max_size=60))
def test_16_and_24_bits_pass_through_floats_unchanged(sample_format, data):
    assert (
        to_pcm(to_float(from_pcm(data, sample_format), sample_format)[:, None], sample_format)
        == data
    )


def test_an_excerpt_has_its_own_time_and_no_cues():
    ((name, content),) = excerpt(METADATA, 48000, 48000, 100).chunks
    assert name == b"bext" and len(content) == 603
    assert struct.unpack_from("<Q", content, 338) == (48000,)
