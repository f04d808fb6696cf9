import random
import struct
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from odd_files import CHIRP, chunk, flac_of_unknown_length, pipe, rf64, sphere, wav, written

from flexq import AudioError, FileError
from flexq.files.audio.reader import AudioReader
from flexq.files.endings import is_audio

TITLE = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0"))
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 64000)

HOLDS_THE_CHIRP = {
    "plain": wav(),
    "extensible": wav(mask=4),
    "list chunk first": wav(before=TITLE),
    "list chunk last": wav(after=TITLE),
    "odd chunk first": wav(before=chunk(b"iXML", b"<a/>\n")),
    "piped by ffmpeg": wav(size=2**32 - 1, riff_size=2**32 - 1, before=TITLE),
    "piped by sox": wav(size=0x7FFFF000, riff_size=0x7FFFF024),
    "never finalised": wav(size=0, riff_size=36),
    "zero size alone": wav(size=0),
    "id3v1 appended": wav() + b"TAG" + bytes(range(125)),
    "rf64": rf64(2 * len(CHIRP)),
    "rf64 piped": rf64(0),
    "big-endian": written("WAV", endian="BIG"),
    "24-bit": written("WAVEX", "PCM_24"),
    "32-bit": written("WAV", "PCM_32"),
    "float": written("WAV", "FLOAT", CHIRP / 32768),
    "double": written("WAV", "DOUBLE", CHIRP / 32768),
    "aiff": written("AIFF"),
    "caf": written("CAF"),
    "sphere": sphere(),
    "sphere big-endian": written("NIST", endian="BIG"),
    "flac": written("FLAC"),
    "flac of unknown length": flac_of_unknown_length(),
}
REFUSED = {
    "empty": (b"", "empty"),
    "text": (b"not audio at all", "not recognised.*ffmpeg"),
    "header only in part": (wav()[:30], "header"),
    "no channels": (wav(channels=0), "contradict"),
    "64-bit integers": (wav(bytes(80), bits=64), "unimplemented.*ffmpeg"),
    "u-law never finalised": (wav(coding=7, bits=8, size=0, riff_size=36), "understates"),
    "huge chunk": (wav(before=b"iXML" + struct.pack("<I", 2**31)), "16 MiB"),
    "aiff cut": (written("AIFF")[:5000], "cut short"),
    "sphere cut": (sphere(9000), "cut short"),
    "flac cut": (written("FLAC", samples=NOISE)[:50000], "ffmpeg"),
    "flac twice": (2 * written("FLAC", samples=NOISE), "before its end"),
    "ogg chained": (
        written("OGG", samples=NOISE) + written("OGG", samples=NOISE),
        "before its end",
    ),
    "mp3 cut": (written("MP3", samples=NOISE)[:6000], "cut short"),
    "a stream": (b"FXQ\1" + bytes(40), "decode it first"),
}


def read(source):
    with AudioReader(source) as audio:
        return np.concatenate([np.zeros((0, audio.channels)), *audio.blocks()]), audio


@pytest.fixture
def from_file(tmp_path):
    def reader(data):
        (tmp_path / "some é.WAV").write_bytes(data)
        return read(tmp_path / "some é.WAV")

    return reader


def from_pipe(data):
    with pipe(data) as file:
        return read(file)


@pytest.fixture(params=["file", "pipe"])
def either(request, from_file):
    return from_file if request.param == "file" else from_pipe


@pytest.mark.parametrize("name", HOLDS_THE_CHIRP)
def test_the_right_samples_come_back(either, name):
    samples, audio = either(HOLDS_THE_CHIRP[name])
    assert audio.rate == 16000
    assert np.array_equal(samples, CHIRP[:, None] / 32768)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_right_is_refused_in_one_line(either, name):
    data, cause = REFUSED[name]
    with pytest.raises(AudioError, match=cause) as caught:
        either(data)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("format", "subtype", "expected"),
    [
        *[("WAV", kind, "int16") for kind in ("PCM_U8", "PCM_16", "ULAW", "ALAW", "IMA_ADPCM")],
        ("FLAC", "PCM_S8", "int16"),
        ("WAV", "PCM_24", "int24"),
        ("FLAC", "PCM_24", "int24"),
        ("AIFF", "PCM_32", "int32"),
        ("WAV", "FLOAT", "float32"),
        ("WAV", "DOUBLE", "float64"),
        ("OGG", "VORBIS", "float32"),
        ("OGG", "OPUS", "float32"),
        ("MP3", "MPEG_LAYER_III", "float32"),
    ],
)
def test_each_coding_has_its_sample_format(from_file, tmp_path, format, subtype, expected):
    samples, audio = from_file(written(format, subtype, NOISE[:8000].reshape(-1, 2)))
    assert audio.sample_format == expected
    assert np.allclose(samples, soundfile.read(tmp_path / "some é.WAV")[0], atol=1e-6)


@pytest.mark.parametrize("data", [wav(b""), wav(b"", after=TITLE)])
def test_a_file_that_is_really_empty_has_no_samples(either, data):
    assert len(either(data)[0]) == 0


def test_padding_after_an_odd_size_is_not_a_sample(either):
    assert either(wav(b"\0\0\x40", bits=24))[0].tolist() == [[0.5]]


@pytest.mark.parametrize(
    ("data", "cause", "frames"),
    [(wav()[:1044], "cut short", 500), (wav(size=1000, riff_size=1036), "does not count", 4001)],
)
def test_a_wrong_size_is_refused_in_a_file_and_ignored_in_a_pipe(from_file, data, cause, frames):
    with pytest.raises(AudioError, match=f"some é.WAV: .*{cause}"):
        from_file(data)
    assert np.array_equal(from_pipe(data)[0][:, 0], CHIRP[:frames] / 32768)


def test_joined_recordings_are_refused(either):
    with pytest.raises(AudioError, match="several recordings"):
        either(wav() + wav())


def test_samples_go_on_past_a_placeholder_of_2_gib(tmp_path):
    path = tmp_path / "long.wav"
    with path.open("wb") as file:
        file.write(wav(b"", size=0x7FFFF000, riff_size=0x7FFFF024))
        file.truncate(44 + 5 * 2**30)
    with AudioReader(path) as audio:
        assert audio.frames == 5 * 2**29


def test_metadata_is_found_on_both_sides_of_the_samples(either):
    before, after = chunk(b"bext", b"B" * 603) + chunk(b"JUNK", bytes(9)), chunk(b"guan", b"GUANO")
    metadata = either(wav(mask=4, before=before, after=after + TITLE))[1].metadata
    assert metadata.tags == {"title": "Café"}
    assert metadata.channel_mask == 4
    assert metadata.chunks == ((b"bext", b"B" * 603), (b"guan", b"GUANO"))


def test_ogg_surround_is_put_in_the_order_of_wav(from_file):
    samples = np.zeros((len(CHIRP), 6))
    samples[:, 1] = CHIRP / 32768  # Ogg's centre
    decoded, audio = from_file(written("OGG", samples=samples))
    assert np.argmax(decoded.std(axis=0)) == 2
    assert audio.metadata.channel_mask == 0x3F


def test_damaged_headers_give_samples_or_an_audio_error(from_file):
    rng = random.Random(0)
    results = set()
    for _ in range(600):
        data = bytearray(rng.choice([wav(mask=4, before=TITLE), rf64(8002), written("FLAC")]))
        for _ in range(2):
            data[rng.randrange(110)] = rng.choice([0, 1, 255, rng.randrange(256)])
        outcome = "refused"
        with suppress(AudioError):
            outcome = from_file(data)[0].ndim
        results.add(outcome)
    assert results == {"refused", 2}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileError, match=r"gone\.wav: No such file"):
        AudioReader(tmp_path / "gone.wav")


def test_audio_is_known_by_its_ending():
    assert all(map(is_audio, ["a.wav", "SA1.WAV", "b.c.Flac", "song.m4a"]))
    assert not any(map(is_audio, ["SA1.PHN", "wav", "._a.wav", "a.fxq"]))
