"""A file's own word on its length and its timestamps is honoured."""

import struct

import numpy as np
import pytest
import soundfile
from odd_files import NOISE, chunk, muxed, ogg_pages, tones, wav, written

from flexq import AudioError
from flexq.files.audio.containers.ogg import sealed

SWEEP = 0.4 * np.sin(np.arange(64000) ** 1.5 / 1500)


def error_db(samples, wanted):
    return 10 * np.log10(np.mean((samples[:, 0] - wanted) ** 2) / np.mean(wanted**2))


def adpcm(subtype, channels, cut=0, fact=None):
    """Four blocks of 256 bytes a channel, less `cut` bytes a channel."""
    whole = written("WAV", subtype, tones(channels, 8000, 2000), 8000)
    fields = whole[20 : whole.index(b"fact")]
    data = whole[whole.index(b"data") + 8 :][: channels * (1024 - cut)]
    count = b"" if fact is None else chunk(b"fact", struct.pack("<I", fact))
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", fields) + count + chunk(b"data", data))


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(("subtype", "frames"), [("IMA_ADPCM", 1620), ("MS_ADPCM", 1600)])
def test_a_short_last_block_ends_the_audio(either, subtype, frames, channels):
    whole = either(adpcm(subtype, channels))[0]
    assert np.array_equal(either(adpcm(subtype, channels, cut=200))[0], whole[:frames])


@pytest.mark.parametrize(("fact", "frames"), [(1700, 1700), (0, 2020), (600, 2020), (9999, 2020)])
def test_fact_takes_off_the_padding_and_no_more(from_file, fact, frames):
    assert len(from_file(adpcm("IMA_ADPCM", 1, fact=fact))[0]) == frames


@pytest.mark.parametrize("subtype", ["MS_ADPCM", "GSM610", "G721_32", "NMS_ADPCM_16"])
def test_every_coding_in_blocks_has_its_stated_length(from_file, subtype):
    assert len(from_file(written("WAV", subtype, NOISE[:4321], 8000))[0]) == 4321


def test_a_count_that_libsndfile_halves_cuts_nothing_off(from_file):
    assert len(from_file(written("WAV", "IMA_ADPCM", tones(2, 8000, 505), 8000))[0]) == 505


@pytest.mark.parametrize("frames", [3200, 4096, 8192, 30000])
@pytest.mark.parametrize("format", [("OGG", "VORBIS"), ("CAF", "ALAC_16")])
def test_a_length_of_whole_packets_is_exact_like_any_other(from_file, format, frames):
    assert len(from_file(written(*format, NOISE[:frames]))[0]) == frames


def with_edits(*edits):
    """SWEEP in M4A. An edit is milliseconds, and a start in samples behind the coder's delay."""
    data = muxed("ipod", "aac", SWEEP, options={"movie_timescale": "1000"})
    entries = b"".join(struct.pack(">IiI", ms, 1024 + start, 1 << 16) for ms, start in edits)
    at = data.index(b"elst")
    data = bytearray(data[: at + 8] + len(edits).to_bytes(4) + entries + data[at + 24 :])
    for name in b"moov", b"trak", b"edts", b"elst":
        at = data.rindex(name) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(entries) - 12).to_bytes(4)
    return bytes(data)


@pytest.mark.parametrize(
    ("edits", "is_hiding"),
    [([(4000, 0)], False), ([(1000, 0)], True), ([(1000, 0), (1000, 47000)], True)],
)
def test_an_edit_list_is_followed_to_the_sample(from_file, edits, is_hiding):
    samples, audio = from_file(with_edits(*edits))
    assert error_db(samples, np.concatenate([SWEEP[at : at + 16 * ms] for ms, at in edits])) < -20
    assert audio.omissions == ["the sound that its edit list hides"] * is_hiding


def with_gapless_tag(frames):
    """SWEEP in M4A as iTunes writes it, with a tag in place of an edit list."""

    def box(name, content):
        return (8 + len(content)).to_bytes(4) + name + content

    text = f" 00000000 00000400 00000200 {frames:016X}" + 8 * " 00000000"
    parts = box(b"mean", bytes(4) + b"com.apple.iTunes") + box(b"name", bytes(4) + b"iTunSMPB")
    tag = box(b"----", parts + box(b"data", b"\0\0\0\1" + bytes(4) + text.encode()))
    stand_in = "?" * (len(tag) - 24)
    data = muxed("ipod", "aac", SWEEP, tags={"title": stand_in}, options={"use_editlist": "0"})
    at = data.index(b"\xa9nam") - 4
    return data[:at] + tag + data[at + len(tag) :]


def test_the_length_that_itunes_states_is_kept(from_file):
    assert error_db(from_file(with_gapless_tag(64000))[0], SWEEP) < -20


def test_a_gapless_tag_of_another_file_cuts_no_sound_off(from_file):
    assert len(from_file(with_gapless_tag(9000))[0]) >= 63000


CALLS = [("webm", "libopus"), ("mp4", "libopus"), ("mpegts", "libopus"), ("flv", "aac")]
CALLS += [("mp4", "aac"), ("ogg", "libopus"), ("ogg", "flac")]


@pytest.mark.parametrize("lost", [range(20, 30), range(20, 21)])
@pytest.mark.parametrize(("format", "codec"), CALLS)
def test_sound_keeps_its_time_where_packets_are_missing(from_file, format, codec, lost):
    click = np.zeros(6 * 48000)
    click[4800] = click[-14400] = 0.9
    options = {"page_duration": "1"} if format == "ogg" else {}
    coder = {"frame_size": "960"} if codec == "flac" else {}
    data = muxed(
        format, codec, click, 48000, options=options, coder=coder, kept=lambda n: n % 50 not in lost
    )
    first, last = (np.abs(half).argmax() for half in np.array_split(from_file(data)[0], [48000]))
    assert 48000 + last - first == pytest.approx(len(click) - 14400 - 4800, abs=48)


@pytest.mark.parametrize("page", [3, 5])
def test_a_gap_in_oggs_granules_lies_before_its_page(from_file, page):
    pages = ogg_pages(muxed("opus", "libopus", SWEEP[:56000]))
    assert len(pages) == 6  # two of headers, and then a second each
    for number in range(page, 6):
        position = int.from_bytes(pages[number][6:14], "little") + 3 * 48000
        pages[number] = sealed(pages[number][:6] + struct.pack("<q", position) + pages[number][14:])
    samples = from_file(b"".join(pages))[0]
    silent = np.flatnonzero(np.abs(np.convolve(np.abs(samples[:, 0]), np.ones(99), "same")) < 1e-4)
    assert len(samples) == pytest.approx(56000 + 48000, abs=320)
    assert silent[0] / 16000 == pytest.approx(page - 2, abs=0.03)


@pytest.mark.parametrize(
    "lag",
    [
        lambda seconds: np.random.default_rng(int(50 * seconds + 9)).uniform(0, 0.019),
        lambda seconds: 0.02 * seconds,
        lambda seconds: max(0.25 - 0.9 * (seconds - 1), 0) * (seconds > 1),
    ],
    ids=["jitter", "drift", "a stall and then a burst"],
)
def test_an_unsteady_clock_adds_no_silence(from_file, lag):
    data = muxed("webm", "libopus", SWEEP, delay=lambda p: lag(float(p.pts * p.time_base)))
    assert len(from_file(data)[0]) == 3 * len(SWEEP)


@pytest.mark.parametrize(("format", "codec"), [("flv", "aac"), ("mpegts", "aac")])
def test_damage_in_a_broadcast_does_not_pass_for_a_pause(from_file, format, codec):
    data = muxed(format, codec, SWEEP)
    data = data[:9000] + np.random.default_rng(0).bytes(1500) + data[10500:]
    with pytest.raises(AudioError, match="damaged"):
        from_file(data)
    assert "salvage left out" in from_file(data, salvage=True)[1].omissions[0]


def test_salvage_that_takes_all_there_is_loses_nothing(from_file, tmp_path):
    samples, audio = from_file(wav()[:1044], salvage=True)
    assert audio.repairs and not audio.omissions
    assert np.array_equal(samples[:, 0], soundfile.read(tmp_path / "some é.WAV")[0])
