"""Uncompressed audio, and the rule for a header's sizes."""

import random
import struct
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from odd_files import (
    CHIRP,
    NOISE,
    chunk,
    flac_stating,
    id3,
    muxed,
    pipe,
    rf64,
    shorten,
    sphere,
    wav,
    written,
)

from flexq import AudioError, FileError
from flexq.files.audio.pcm import to_pcm
from flexq.files.audio.reader import AudioReader

TITLE = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0"))
SIZE = 2 * len(CHIRP)
AIFF, CAF, AU, W64 = map(written, ["AIFF", "CAF", "AU", "W64"])


def resized(data, name, field):
    """With another size in the chunk of this name."""
    at = data.index(name) + len(name)
    return data[:at] + field + data[at + len(field) :]


HOLDS_THE_CHIRP = {
    "plain": wav(),
    "extensible": wav(mask=4),
    "list chunk first": wav(before=TITLE),
    "list chunk last": wav(after=TITLE),
    "odd chunk first": wav(before=chunk(b"iXML", b"<a/>\n")),
    "odd chunk without padding": wav(before=chunk(b"iXML", b"<a/>\n")[:-1]),
    "last chunk cut": wav(after=TITLE)[:-3],
    "piped by ffmpeg": wav(size=2**32 - 1, riff_size=2**32 - 1, before=TITLE),
    "piped by sox": wav(size=0x7FFFF000, riff_size=0x7FFFF024),
    "never finalised": wav(size=0, riff_size=36),
    "zero size alone": wav(size=0),
    "zero size, and a chunk last": wav(size=0, after=TITLE),
    "data size is the file's": wav(size=SIZE + 44),
    "data size lacks the header's": wav(size=SIZE - 44, riff_size=SIZE - 8),
    "block align 0": wav(align=0),
    "block align 1": wav(align=1),
    "id3 first": id3(TIT2=b"\0Title") + wav(),
    "id3 appended": wav() + id3(TIT2=b"\0Title"),
    "id3v1 appended": wav() + b"TAG" + bytes(range(125)),
    "text appended": wav() + b"Written by a recorder, and all is well.\r\n" * 9,
    "zeros appended": wav() + bytes(470),
    "a few stray bytes appended": wav() + bytes(range(200, 210)),
    "rf64": rf64(SIZE),
    "rf64 piped": rf64(0),
    "rf64 with the size in ds64 alone": rf64(SIZE, 0xFFFFFF),
    "big-endian": written("WAV", endian="BIG"),
    "24-bit": written("WAVEX", "PCM_24"),
    "32-bit": written("WAV", "PCM_32"),
    "float": written("WAV", "FLOAT", CHIRP / 32768),
    "double": written("WAV", "DOUBLE", CHIRP / 32768),
    "wave64": W64,
    "aiff": AIFF,
    "aiff of 24 bits": written("AIFF", "PCM_24"),
    "aiff little-endian": written("AIFF", endian="LITTLE"),
    "aiff never finalised": resized(AIFF, b"SSND", bytes(4)),
    "caf": CAF,
    "caf of unknown size": resized(CAF, b"data", b"\xff" * 8),
    "au": AU,
    "au of unknown size": AU[:8] + b"\xff" * 4 + AU[12:],
    "sphere": sphere(),
    "sphere big-endian": written("NIST", endian="BIG"),
    "ircam": written("IRCAM"),
    "matlab": written("MAT5", "PCM_16"),
    "flac": written("FLAC"),
    "flac of unknown length": flac_stating(0),
    "flac that understates its length": flac_stating(500),
    "flac in ogg": muxed("ogg", "flac", CHIRP / 32768),
    "alac": muxed("ipod", "alac", CHIRP / 32768),
    "wavpack": muxed("wv", "wavpack", CHIRP / 32768),
}
REFUSED = {
    "empty": (b"", "empty"),
    "text": (b"not audio at all", "not recognised"),
    "header only in part": (wav()[:30], "header"),
    "no channels": (wav(channels=0), "no channels"),
    "too many channels": (wav(bytes(80_000), bits=8, channels=40_000, rate=1000), "1 to 64"),
    "a rate of 1 Hz": (wav(rate=1), "from 1000 to"),
    "64-bit integers": (wav(bytes(80), bits=64), "int64"),
    "a playlist": (b"ffconcat version 1.0\nfile other.wav\n", "not recognised"),
    "sphere of shortened u-law": (
        sphere(more="sample_coding -s27 ulaw,embedded-shorten-v2.00\n"),
        "sph2pipe",
    ),
}
# The cause, and how many of the chirp's samples are there.
IN_DOUBT = {
    "wav stale": (wav(size=1000, riff_size=1036), "counts 1000 bytes", 4001),
    "wav stale, riff size right": (wav(size=4000), "counts 4000 bytes", 4001),
    "wav stale, a chunk last": (wav(size=1000, after=TITLE), "counts 1000 bytes", 4001),
    "wav cut": (wav()[:1044], "cut short", 500),
    "aiff stale": (resized(AIFF, b"SSND", (1008).to_bytes(4)), "counts 1000 bytes", 4001),
    "aiff cut": (AIFF[:-2000], "cut short", 3001),
    "caf stale": (resized(CAF, b"data", (1004).to_bytes(8)), "counts 1000 bytes", 4001),
    "caf cut": (CAF[:-2000], "cut short", 3001),
    "au stale": (AU[:8] + (1000).to_bytes(4) + AU[12:], "counts 1000 bytes", 4001),
    "wave64 cut": (W64[:-2000], "cut short", 3001),
    "sphere stale": (sphere(500), "counts 1000 bytes", 4001),
    "sphere cut": (sphere(9000), "cut short", 4001),
    "flac of twice its length": (flac_stating(8002), "cut short", 4001),
}


@pytest.mark.parametrize("name", HOLDS_THE_CHIRP)
def test_the_right_samples_come_back(either, name):
    samples, audio = either(HOLDS_THE_CHIRP[name])
    assert audio.rate == 16000 and not audio.repairs
    assert np.array_equal(samples, CHIRP[:, None] / 32768)


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_in_one_line(either, name):
    data, cause = REFUSED[name]
    with pytest.raises(AudioError, match=cause) as caught:
        either(data)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", IN_DOUBT)
def test_missing_or_uncounted_audio_is_refused_and_salvaged(from_file, name):
    data, cause, frames = IN_DOUBT[name]
    with pytest.raises(AudioError, match=f"some é.WAV: .*{cause}.*--salvage"):
        from_file(data)
    samples, audio = from_file(data, salvage=True)
    assert np.array_equal(samples[:, 0], CHIRP[:frames] / 32768)
    assert cause in audio.repairs[0]


def test_a_pipe_may_go_on_past_its_size_but_not_end_before_it(from_pipe):
    assert np.array_equal(from_pipe(IN_DOUBT["wav stale"][0])[0][:, 0], CHIRP / 32768)
    with pipe(IN_DOUBT["wav cut"][0]) as file, AudioReader(file) as audio:
        blocks = audio.blocks()
        assert len(next(blocks)) == 500  # so that what has arrived can be kept
        with pytest.raises(AudioError, match="cut short: it has 1000 of its 8002"):
            next(blocks)


def test_a_last_chunk_that_a_wrong_size_covers_is_no_audio(from_file):
    samples, audio = from_file(wav(size=SIZE + 44 + len(TITLE), after=TITLE))
    assert len(samples) == len(CHIRP) and audio.metadata.tags == {"title": "Café"}


def test_salvage_of_nothing_fails(from_file):
    with pytest.raises(AudioError, match="none of its audio"):
        from_file(wav()[:44], salvage=True)


@pytest.mark.parametrize("subtype", ["ULAW", "PCM_U8", "IMA_ADPCM", "GSM610"])
def test_the_rule_holds_for_every_coding(from_file, subtype):
    data = written("WAV", subtype, NOISE[:6400], 8000)
    whole, _ = from_file(data)
    assert np.array_equal(from_file(resized(data, b"data", bytes(4)))[0], whole)
    stale = resized(data, b"data", struct.pack("<I", 520))
    with pytest.raises(AudioError, match="counts 520 bytes"):
        from_file(stale)
    assert np.array_equal(from_file(stale, salvage=True)[0], whole)


@pytest.mark.parametrize("level", [b"U", b"\x7e", b"\xff"])
def test_a_quiet_call_behind_a_stale_header_is_not_taken_for_text(from_file, level):
    with pytest.raises(AudioError, match="counts 400 bytes"):
        from_file(wav(level * 4000, coding=6, bits=8, size=400, riff_size=436))


def test_stereo_sphere_counts_frames_or_all_samples(from_file):
    data = CHIRP[:4000].tobytes()
    for count in (2000, 4000):
        assert from_file(sphere(count, 2, data=data))[0].shape == (2000, 2)
    with pytest.raises(AudioError, match="cut short"):
        from_file(sphere(2000, 2, data=data[:4800]))


def test_sphere_with_shorten(from_file):
    fields = "sample_coding -s26 pcm,embedded-shorten-v2.00\nspeaker_id -s4 4k0c\n"
    data = sphere(3840, more=fields, data=shorten(CHIRP[:3840]))
    samples, audio = from_file(data)
    assert np.array_equal(samples[:, 0], CHIRP[:3840] / 32768)
    assert audio.metadata.tags == {"speaker_id": "4k0c"}
    with pytest.raises(AudioError, match="cut short"):
        from_file(data[:-2000])


@pytest.mark.parametrize(
    ("format", "subtype", "coding", "sample_format"),
    [
        ("WAV", "PCM_U8", "uint8", "int16"),
        ("AIFF", "PCM_S8", "int8", "int16"),
        ("WAV", "ULAW", "ulaw", "int16"),
        ("CAF", "ALAW", "alaw", "int16"),
        ("NIST", "ULAW", "ulaw", "int16"),
        ("WAV", "IMA_ADPCM", "int16", "int16"),
        ("FLAC", "PCM_S8", "int16", "int16"),
        ("FLAC", "PCM_24", "int24", "int24"),
        ("CAF", "ALAC_16", "int16", "int16"),
        ("PAF", "PCM_24", "int24", "int24"),
        ("AIFF", "PCM_32", "int32", "int32"),
        ("AU", "FLOAT", "float32", "float32"),
        ("WAV", "DOUBLE", "float64", "float64"),
        ("OGG", "VORBIS", "float32", "float32"),
        ("MP3", "MPEG_LAYER_III", "float32", "float32"),
    ],
)
def test_each_coding_is_named(from_file, tmp_path, format, subtype, coding, sample_format):
    samples, audio = from_file(written(format, subtype, NOISE[:8000].reshape(-1, 2)))
    assert (audio.coding, audio.sample_format) == (coding, sample_format)
    assert np.allclose(samples, soundfile.read(tmp_path / "some é.WAV")[0], atol=1e-5)


@pytest.mark.parametrize(("tag", "bits"), [(1, 8), (6, 8), (7, 8), (1, 32), (3, 32), (3, 64)])
def test_samples_keep_every_bit(tmp_path, tag, bits):
    data = bytes(range(256)) + b"\xff" * 8
    (tmp_path / "a.wav").write_bytes(wav(data, coding=tag, bits=bits))
    with AudioReader(tmp_path / "a.wav") as audio:
        blocks = audio.blocks(audio.float_type)
        assert b"".join(to_pcm(block, audio.coding) for block in blocks) == data


@pytest.mark.parametrize("tag", [1, 6, 7])
def test_every_byte_has_its_level(from_file, tmp_path, tag):
    samples, _ = from_file(wav(bytes(range(256)), coding=tag, bits=8))
    assert np.array_equal(samples[:, 0], soundfile.read(tmp_path / "some é.WAV")[0])


@pytest.mark.parametrize(("rate", "channels"), [(500_000, 1), (48000, 10), (768_000, 64)])
def test_high_rates_and_many_channels(either, rate, channels):
    samples, audio = either(wav(CHIRP[:3840].tobytes(), rate=rate, channels=channels))
    assert audio.rate == rate
    assert np.array_equal(samples, CHIRP[:3840].reshape(-1, channels) / 32768)


@pytest.mark.parametrize("data", [wav(b""), wav(b"", after=TITLE)])
def test_a_file_that_is_really_empty_has_no_samples(either, data):
    assert len(either(data)[0]) == 0


def test_padding_after_an_odd_size_is_not_a_sample(either):
    assert either(wav(b"\xc0", bits=8))[0].tolist() == [[0.5]]
    assert either(resized(written("AIFF", "PCM_S8", [0.5, 0]), b"COMM", b"\0\0\0\x12\0\1\0\0\0\1"))[
        0
    ].tolist() == [[0.5]]


def test_joined_recordings_are_read_from_a_file_and_refused_in_a_pipe(from_file, from_pipe):
    samples, _ = from_file(wav(after=TITLE) + wav() + AIFF + written("FLAC"))
    assert np.array_equal(samples[:, 0], np.tile(CHIRP, 4) / 32768)
    with pytest.raises(AudioError, match="several recordings"):
        from_pipe(wav() + wav())


def test_samples_go_on_past_a_placeholder_of_2_gib(tmp_path):
    path = tmp_path / "long.wav"
    with path.open("wb") as file:
        file.write(wav(b"", size=0x7FFFF000, riff_size=0x7FFFF024))
        file.truncate(44 + 5 * 2**30)
    with AudioReader(path) as audio:
        assert audio.frames == 5 * 2**29


@pytest.mark.parametrize("ending", [".ul", ".raw", ".SLN"])
def test_headerless_audio_is_refused_with_a_question(from_file, ending):
    with pytest.raises(AudioError, match="sample rate and number of channels"):
        from_file(b"\xff\xfb\x90" + CHIRP.tobytes(), ending)  # which starts as MP3 does
    assert len(from_file(wav(), ending)[0]) == len(CHIRP)


def test_damaged_headers_give_samples_or_an_audio_error(from_file):
    rng = random.Random(0)
    tag = id3(TIT2=b"\1\xff\xfeA\0", APIC=b"\0image/png\0\3\0data", COMM=b"\0eng\0text")
    seeds = [*HOLDS_THE_CHIRP.values(), tag + written("MP3"), muxed("webm", "libopus", NOISE[:999])]
    results = set()
    for _ in range(600):
        data = bytearray(rng.choice(seeds))
        for _ in range(2):
            data[rng.randrange(110)] = rng.choice([0, 1, 255, rng.randrange(256)])
        outcome = "refused"
        with suppress(AudioError):
            outcome = from_file(data, salvage=rng.random() < 0.5)[0].ndim
        results.add(outcome)
    assert results == {"refused", 2}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileError, match=r"gone\.wav: No such file"):
        AudioReader(tmp_path / "gone.wav")


def test_wav_is_read_without_the_libraries_for_other_formats(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav())
    program = "import sys; from flexq.files.audio.reader import AudioReader as R\n"
    program += "list(R('a.wav').blocks()); assert not {'av', 'soundfile'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
