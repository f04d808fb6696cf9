"""`--lossless` and `--band-snr` through the command."""

import io
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import flexq
from flexq.bitstream.metadata import Picture
from flexq.files.audio import id3
from flexq.files.audio.wav_metadata import chunk
from flexq.files.convert import decode_file, encode_file

SUBTYPES = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
COVER = np.random.default_rng(0).bytes(50_000)


def wav(speech, subtype="PCM_16", **options):
    """A file of an odd length, whose last bytes of samples have every value."""
    samples = speech[8000:10501] * 0.9
    options = {"format": "WAV"} | options
    soundfile.write(file := io.BytesIO(), samples, 1000, subtype, **options)
    data = file.getvalue()
    return data[:-600] + bytes(range(256)) + b"\xff" * 40 + data[-304:]


def with_chunks(data, before=b"", after=b""):
    body = data[8:12] + before + data[12:] + after
    return b"RIFF" + struct.pack("<I", len(body)) + body


def recorded(speech):
    """With what recorders and taggers add: padding, odd chunks, a cover, and tags at the end."""
    tag = id3.pack({"title": "Dawn"}, (Picture(3, "image/png", "", COVER),), b"")
    before = chunk(b"JUNK", bytes(28)) + chunk(b"bext", bytes(range(201)) * 3)
    after = chunk(b"LIST", b"INFO" + chunk(b"IART", b"Ann\0")) + chunk(b"id3 ", tag)
    return with_chunks(wav(speech), before, after + chunk(b"guan", b"GUANO|Version: 1.0"))


def round_trip(run, data):
    Path("in.wav").write_bytes(data)
    assert "not carried" not in run("encode", "in.wav", "--lossless").stderr
    run("decode", "in.fxq", "-o", "out.wav")
    return Path("out.wav").read_bytes()


@pytest.mark.parametrize("subtype", SUBTYPES)
@pytest.mark.parametrize(
    "options", [{}, {"format": "WAVEX"}, {"format": "RF64"}, {"endian": "BIG"}], ids=str
)
def test_a_wav_file_comes_back_byte_for_byte(run, speech, subtype, options):
    data = wav(speech, subtype, **options)
    assert round_trip(run, data) == data


def test_so_do_its_chunks_which_are_stored_once(run, speech):
    data = recorded(speech)
    assert round_trip(run, data) == data
    about = flexq.info("in.fxq")
    assert about.tags == {"title": "Dawn", "artist": "Ann"} and about.size < len(data)


def test_a_wav_file_that_cannot_come_back_says_so(run, speech):
    Path("twice.wav").write_bytes(2 * wav(speech))
    soundfile.write("adpcm.wav", speech[:9000], 8000, "IMA_ADPCM")
    for name in "twice.wav", "adpcm.wav":
        assert "not carried: the exact bytes" in run("encode", name, "--lossless").stderr


def test_the_usual_header_is_not_stored(run, speech):
    run("encode", "a.wav", "--lossless")
    samples = (speech * 32768).astype(np.int16)
    assert Path("a.fxq").read_bytes() == flexq.encode(samples, 16000, lossless=True)
    run("decode", "a.fxq", "-o", "b.wav")
    assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()


def test_it_comes_back_through_pipes(speech):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for data in wav(speech, "ULAW"), recorded(speech):
        encode_file(Pipe(data), stream := io.BytesIO(), {"lossless": True})
        decode_file(Pipe(stream.getvalue()), audio := io.BytesIO(), {})
        assert audio.getvalue() == data


def test_a_part_or_a_new_tag_gets_a_true_header(run, speech):
    round_trip(run, recorded(speech))
    run("decode", "in.fxq", "--start", 1, "-o", "part.wav")
    whole = soundfile.read("in.wav", dtype="int16")[0]
    assert np.array_equal(soundfile.read("part.wav", dtype="int16")[0], whole[1000:])

    (decoder := flexq.Decoder()).finish(Path("in.fxq").read_bytes())
    metadata = replace(decoder.header.metadata, tags={"title": "Dusk"})
    flexq.write("new.fxq", whole, 1000, lossless=True, metadata=metadata)
    run("decode", "new.fxq")
    assert soundfile.SoundFile("new.wav").title == "Dusk"


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.au", "ULAW"), ("a.aiff", "PCM_S8"), ("a.flac", "PCM_24")]
)
def test_other_formats_keep_their_samples(run, speech, name, subtype):
    soundfile.write(name, speech[:9000] * 0.9, 8000, subtype)
    run("encode", name, "--lossless")
    for output in "b.wav", "b.flac":
        run("decode", "a.fxq", "-o", output)
        assert np.array_equal(soundfile.read(output)[0], soundfile.read(name)[0])


@pytest.mark.parametrize("option", [["--lossless"], ["--band-snr", 10]])
def test_flac_is_refused_where_it_would_change_samples(run, speech, option):
    soundfile.write("f.wav", speech[:9000] * 0.9, 8000, "FLOAT")
    run("encode", "f.wav", *option)
    assert "decode to WAV" in run("decode", "f.fxq", "-o", "f.flac", status=1).stderr
    assert not Path("f.flac").exists()


def test_a_folder_comes_back(run, speech):
    Path("in/sub").mkdir(parents=True)
    files = {"x.wav": recorded(speech), "sub/y.wav": wav(speech, "ALAW")}
    for name, data in files.items():
        Path("in", name).write_bytes(data)
    run("encode", "in", "-o", "coded", "--lossless")
    run("verify", "coded")
    run("decode", "coded", "-o", "out")
    assert {name: Path("out", name).read_bytes() for name in files} == files


def test_info_and_compare_show_the_band_snr(run, speech):
    soundfile.write("b.wav", speech[:4000], 16000)
    run("encode", "b.wav", "--band-snr", 15)
    assert "band SNR  15 dB" in run("info", "b.fxq").stdout
    (line,) = (x for x in run("compare", "b.wav", "b.fxq").stdout.splitlines() if "band" in x)
    assert 15 <= float(line.split()[2]) < 18


def test_they_take_no_model(run):
    assert "no model" in run("encode", "a.wav", "--lossless", "--model", "a.fxm", status=2).stderr
