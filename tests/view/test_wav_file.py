"""`open_wav` has the bytes of `flexq decode`, however it is read."""

import io
import os
from functools import cache, partial

import numpy as np
import pytest
import renew
import soundfile
import viewed
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from stored_streams import VECTORS

import flexq
from flexq.bitstream.header import MODES, SAMPLE_FORMATS
from flexq.cli import commands
from flexq.codec.decoder import Driver
from flexq.view.wav_file import open_wav, wav_size

OPTIONS = {
    "vbr": {},
    "cbr": {"mode": "cbr"},
    "ce": {"mode": "ce"},
    "cr": {"mode": "cr", "bitrate": 40},
    "lossless": {"lossless": True},
    "band": {"band_snr": 20},
}


def coded(mode, sample_format):
    samples = renew.voice(16000, 2.3, 2).astype(np.float32)
    if sample_format.startswith("int"):
        samples = np.round(samples * 32768) / 32768
    options = OPTIONS[mode] | {"sample_format": sample_format, "metadata": renew.METADATA}
    return flexq.encode(samples, 16000, **options)


STREAMS = {f"{m} {f}": partial(coded, m, f) for m in MODES for f in SAMPLE_FORMATS} | {
    "snr": lambda: renew.stream(renew.voice(16000, 2.3), 16000, snr=20),
    "cut": lambda: renew.cut(viewed.call(), 0.7013, 4.2),
    "empty": lambda: renew.stream(np.zeros(0), 16000),
    "padded": lambda: renew.stream(renew.voice(8000, 2.001125), 8000, sample_format="int24"),
    "restored": lambda: viewed.wrapped()[1],
    "big-endian": lambda: viewed.wrapped(">")[1],
    "uint8": lambda: viewed.wrapped(bits=8)[1],
    "a-law": lambda: viewed.wrapped(bits=8, tag=6)[1],
    "mu-law": (VECTORS / "archives" / "mu-law.fxq").read_bytes,
    "format 1": (VECTORS / "release-0.1.0" / "stereo-default.fxq").read_bytes,
}


@cache
def case(kind):
    stream = STREAMS[kind]()
    return stream, viewed.decoded(stream)


SIZES = st.integers(0, 9) | st.integers(0, 3000) | st.integers(0, 200_000) | st.just(-1)
STEPS = st.tuples(st.sampled_from(["set", "near", "end", "on"]), st.integers(0, 1 << 30), SIZES)


@pytest.mark.parametrize("kind", STREAMS)
@settings(max_examples=8)
@given(steps=st.lists(STEPS, min_size=6, max_size=12), jobs=st.sampled_from([1, 2]))
def test_any_seeks_and_reads_give_the_decoded_file(kind, steps, jobs):
    stream, whole = case(kind)
    plain = io.BytesIO(whole)
    with open_wav(stream, jobs=jobs) as wav:
        assert wav.size == wav_size(io.BytesIO(stream)) == len(whole)
        for how, number, size in steps:
            move = {
                "set": (number * 7919 % (len(whole) + 9), os.SEEK_SET),
                "near": (max(number % 9000 - 4500, -plain.tell()), os.SEEK_CUR),
                "end": (-(number % 44), os.SEEK_END),
                "on": (0, os.SEEK_CUR),
            }[how]
            assert wav.seek(*move) == plain.seek(*move)
            assert wav.read(size) == plain.read(size)
            assert wav.tell() == plain.tell()
        wav.seek(0)
        buffer = bytearray(len(whole) + 1)
        assert wav.readinto(buffer) == len(whole) and buffer[:-1] == whole


@pytest.mark.parametrize("order", "<>")
def test_a_lossless_stream_is_its_original_file(order):
    original, stream = viewed.wrapped(order)
    assert open_wav(stream).read() == original


def test_it_equals_the_commands_output_and_finds_a_model_beside_the_stream(tmp_path):
    path, output = VECTORS / "release-0.1.0" / "own-ce.fxq", tmp_path / "a.wav"
    assert CliRunner().invoke(commands, ["decode", str(path), "-o", str(output)]).exit_code == 0
    with open_wav(path) as wav:
        assert wav.read() == output.read_bytes()
    with pytest.raises(flexq.ModelError):
        open_wav(path.read_bytes())
    with pytest.raises(ValueError, match="closed"):
        wav.read()


def test_only_what_is_read_is_decoded(monkeypatch):
    stream, numbers, decode = viewed.call(), [], Driver._segment

    def noting(self, heard, block):
        numbers.append(block.number)
        return decode(self, heard, block)

    monkeypatch.setattr(Driver, "_segment", noting)
    with open_wav(stream) as wav:
        assert wav.read(44).startswith(b"RIFF") and wav.seek(0, os.SEEK_END) == 44 + 12 * 32000
        assert numbers == []
        wav.seek(44 + 7 * 32000 + 16000)
        wav.read(4096)
        assert numbers == [7]
    with open_wav(stream) as wav:
        while wav.read(1001):
            pass
        assert numbers == [7, *range(12)]


@pytest.mark.parametrize("jobs", [1, 3])
def test_damage_is_an_error_at_the_read_that_meets_it(jobs):
    whole, read = viewed.decoded(viewed.call()), b""
    with open_wav(viewed.damaged(viewed.call()), jobs=jobs) as wav:
        with pytest.raises(flexq.StreamError, match=r"damaged at 6\.0"):
            for _ in range(1000):
                read += wav.read(1000)
        assert 5.9 * 32000 < len(read) == wav.tell() and whole.startswith(read)
        with pytest.raises(flexq.StreamError):
            wav.read()
        wav.seek(8 * 32000)
        assert wav.read() == whole[8 * 32000 :]
    with pytest.raises(flexq.StreamError, match="cut short"):
        open_wav(viewed.call()[:-20])


def test_a_whole_read_is_held_to_the_hash_of_the_source():
    stream = renew.stream(np.zeros(64000), 16000, lossless=True)
    with open_wav(viewed.rewritten(stream, list, b"mismatch")) as wav:
        for _ in range(2):
            with pytest.raises(flexq.StreamError, match="hash"):
                wav.read()


def test_past_four_gigabytes_it_is_rf64():
    stream, ending = viewed.ten_hours()
    with open_wav(stream) as wav:
        assert wav.read(4) == b"RF64" and wav.size > 6.9e9
        with pytest.raises(flexq.LimitError):
            wav.read()
        wav.seek(0)
        with soundfile.SoundFile(wav) as file:
            assert file.frames == viewed.TEN_HOURS * 48000
            file.seek(-len(ending), os.SEEK_END)
            assert np.array_equal(file.read(), ending)
