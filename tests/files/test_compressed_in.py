"""Compressed audio as phones, browsers and telephones save it: whole, joined, cut and damaged."""

import errno
import io
import random
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from odd_files import (
    CHIRP,
    NOISE,
    flac_of_20_bits,
    flac_stating,
    id3,
    muxed,
    ogg_pages,
    written,
)

import flexq
from flexq import AudioError, FileError
from flexq.files.audio.containers.ogg import sealed
from flexq.files.audio.region import Region
from flexq.files.convert import encode_file

TONE = 0.4 * np.sin(np.arange(64000) ** 1.5 / 1500) + 0.02 * NOISE
VARIABLE = {"flags": "+qscale", "global_quality": "500"}
# How each is made. All hold 4 s.
KINDS = {
    "mp3": lambda: muxed("mp3", "libmp3lame", TONE),
    "mp3 of variable rate, no length": lambda: muxed(
        "mp3", "libmp3lame", TONE, options={"write_xing": "0"}, coder=VARIABLE
    ),
    "mp3 in wav": lambda: muxed("wav", "libmp3lame", TONE, coder=VARIABLE),
    "aac": lambda: muxed("adts", "aac", TONE),
    "m4a": lambda: muxed("ipod", "aac", TONE),
    "3gp": lambda: muxed("3gp", "aac", TONE),
    "fragmented mp4": lambda: muxed("mp4", "aac", TONE, options={"movflags": "empty_moov"}),
    "video": lambda: muxed("mp4", "aac", TONE, video=True),
    "opus": lambda: muxed("opus", "libopus", TONE),
    "vorbis": lambda: written("OGG", samples=TONE),
    "webm": lambda: muxed("webm", "libopus", TONE),
    "webm from a browser": lambda: muxed("webm", "libopus", TONE, options={"live": "1"}),
    "wma": lambda: muxed("asf", "wmav2", TONE, coder={"b": "32000"}),
    "g722 in wav": lambda: muxed("wav", "g722", TONE),
    "flac": lambda: written("FLAC", samples=TONE),
}


@cache
def made(kind):
    return KINDS[kind]()


def seconds(result):
    samples, audio = result
    return len(samples) / audio.rate


def overwritten(data, at, size=1500):
    return data[:at] + random.Random(0).randbytes(size) + data[at + size :]


@pytest.mark.parametrize("kind", KINDS)
def test_all_of_it_is_read_whatever_its_name(either, kind):
    samples, audio = either(made(kind))
    assert seconds((samples, audio)) == pytest.approx(4, abs=0.11)
    assert samples.std() == pytest.approx(TONE.std(), rel=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_joined_recordings_are_all_read(from_file, kind):
    assert seconds(from_file(3 * made(kind))) == pytest.approx(12, abs=0.33)


@pytest.mark.parametrize("kind", ["mp3", "mp3 in wav", "opus", "vorbis", "webm", "wma", "flac"])
def test_a_cut_is_refused_and_what_comes_before_is_salvaged(from_file, kind):
    data = made(kind)[: len(made(kind)) * 4 // 5]
    with pytest.raises(AudioError, match="cut short"):
        from_file(data)
    assert 1 < seconds(from_file(data, salvage=True)) < 3.6


def test_mp4_without_its_index_names_that(from_file):
    with pytest.raises(AudioError, match="lacks the index"):
        from_file(made("m4a")[:9000], salvage=True)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("g722 in wav", "wma")])
def test_damage_is_refused_and_the_rest_salvaged(from_file, kind):
    data = overwritten(made(kind), len(made(kind)) // 2, 600)
    with pytest.raises(AudioError, match=r"damaged|cut short"):
        from_file(data)
    assert 1.5 < seconds(from_file(data, salvage=True)) < 4.2


@pytest.mark.parametrize("at", range(6000, 70000, 8000))
def test_damage_in_flac_of_unknown_length_is_noticed(from_file, at):
    data = overwritten(flac_stating(0, made("flac")), at, 10)
    with pytest.raises(AudioError, match="damaged"):
        from_file(data)
    whole, salvaged = from_file(made("flac"))[0], from_file(data, salvage=True)[0]
    assert np.array_equal(salvaged[-2560:], whole[-2560:])
    assert len(salvaged) >= len(whole) - (4096 if at < 20000 else 0)  # FFmpeg may hide early gaps


@pytest.mark.parametrize("kind", ["mp3", "m4a", "opus", "webm", "flac"])
def test_other_audio_behind_a_recording_is_never_dropped_unsaid(from_file, kind):
    with pytest.raises(AudioError, match="--salvage"):
        from_file(made(kind) + np.tile(CHIRP, 2).tobytes())


@pytest.mark.parametrize("kind", ["aac", "mp3 of variable rate, no length", "webm from a browser"])
def test_a_recorder_that_states_no_length_may_stop_inside_a_frame(from_file, kind):
    assert seconds(from_file(made(kind)[:-50])) > 3.8


def test_mp3_with_filler_and_tags_around_and_between(from_file):
    frames = written("MP3", samples=TONE)
    cover = id3(TIT2=b"\0Title", APIC=b"\0image/png\0\3\0" + frames[999:5000])
    ape = b"item" * 2000 + b"APETAGEX\xd0\7\0\0" + (8032).to_bytes(4, "little") + bytes(16)
    data = cover + bytes(5000) + frames + b"TAG".ljust(128) + cover + frames + ape
    assert len(from_file(data)[0]) == 128000
    assert seconds(from_file(frames + frames)) == pytest.approx(8.1, abs=0.1)
    assert seconds(from_file(made("mp3 of variable rate, no length")[999:], ".mp3")) > 3.5


def test_opus_has_the_rate_that_it_was_made_from(from_file):
    samples, audio = from_file(made("opus"))
    assert (audio.rate, len(samples)) == (16000, 64000)
    assert np.corrcoef(samples[:, 0], TONE)[0, 1] > 0.9


def test_opus_that_was_cut_by_copying_or_ends_twice(from_file):
    early = muxed("opus", "libopus", TONE, 48000, delay=lambda _: -0.3)
    assert len(from_file(early)[0]) == pytest.approx(64000, abs=1000)
    *pages, before, last = ogg_pages(made("opus"))
    twice = b"".join([*pages, sealed(before[:5] + b"\4" + before[6:]), last])
    assert len(from_file(twice)[0]) == 64000


def test_a_missing_ogg_page_becomes_silence_only_in_salvage(from_file):
    pages = ogg_pages(made("opus"))
    data = b"".join(pages[:3] + pages[4:])
    with pytest.raises(AudioError, match="pages are missing"):
        from_file(data)
    assert seconds(from_file(data, salvage=True)) == pytest.approx(4, abs=0.03)


def test_a_pause_in_a_call_keeps_its_length(from_file):
    data = muxed("webm", "libopus", TONE, delay=lambda packet: 3 * (packet.pts > 32000))
    samples, audio = from_file(data)
    assert seconds((samples, audio)) == pytest.approx(7, abs=0.01)
    assert not samples[round(2.1 * audio.rate) : 5 * audio.rate].any()


@pytest.mark.parametrize(("family", "layout", "mask"), [("255", None, 0), ("1", "5.1", 0x3F)])
def test_channels_keep_their_order_and_only_a_real_layout(from_file, family, layout, mask):
    pitches = [200, 300, 400, 60, 600, 700]
    tones = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(24000) / 48000, pitches))
    coder = {"mapping_family": family}
    samples, audio = from_file(muxed("opus", "libopus", tones, 48000, coder=coder, layout=layout))
    assert (2 * np.abs(np.fft.rfft(samples, axis=0)).argmax(axis=0)).tolist() == pitches
    assert audio.metadata.channel_mask == mask


def test_telephone_codings(from_file):
    assert len(from_file(written("WAV", "GSM610", TONE[:8000], 8000), ".wav49")[0]) == 8000
    samples, audio = from_file(written("RAW", "GSM610", TONE[:8000], 8000) + b"\xd0", ".gsm")
    assert (len(samples), audio.rate) == (8000, 8000)
    assert seconds(from_file(muxed("g722", "g722", TONE), ".g722")) == 4
    speech, comfort_noise, nothing = b"\x04" + bytes(12), b"\x44" + bytes(5), b"\x7c"
    amr = b"#!AMR\n" + 10 * speech + comfort_noise + 29 * nothing + 10 * speech
    assert seconds(from_file(amr)) == 1


def test_flac_of_20_bits(from_file):
    samples, audio = from_file(flac_of_20_bits())
    assert audio.sample_format == "int24" and samples.tolist() == [[0x12345 / 2**19]] * 16


@pytest.mark.parametrize(
    ("second", "cause"),
    [({"rate": 8000}, "sample rate"), ({"samples": np.c_[TONE, TONE]}, "number of channels")],
)
def test_a_change_part_way_is_refused_and_converted_by_salvage(from_file, second, cause):
    data = made("flac") + written("FLAC", **{"samples": TONE[:32000], **second})
    with pytest.raises(AudioError, match=f"{cause} changes part-way"):
        from_file(data)
    assert from_file(data, salvage=True)[0].shape == (128000, 1)


@pytest.mark.parametrize("subtype", ["ULAW", "PCM_U8", "PCM_24"])
def test_what_salvage_converts_can_be_coded_without_loss(tmp_path, subtype):
    loud = written("WAV", "FLOAT", 3 * TONE[:800], 8000)
    (tmp_path / "a.wav").write_bytes(written("WAV", subtype, TONE[:800]) + loud)
    encode_file(tmp_path / "a.wav", tmp_path / "a.fxq", {"lossless": True, "salvage": True})
    samples, _ = flexq.read(tmp_path / "a.fxq")
    assert np.corrcoef(samples[800::2], TONE[:800])[0, 1] > 0.95


def test_a_header_that_sends_ffmpeg_far_past_the_end_prints_nothing(from_file, capfd):
    for at in 46, 302:  # each makes an object of the header seem to lie far away
        with suppress(AudioError):
            from_file(made("wma")[:at] + b"\x7f" + made("wma")[at + 1 :], salvage=True)
    assert capfd.readouterr().err == ""


def test_a_failed_read_is_not_taken_for_damage(monkeypatch, from_file):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > 200_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    data = muxed("matroska", "pcm_s16le", np.tile(TONE, 4))
    monkeypatch.setattr(Region, "as_file", lambda *_: Failing(data))
    with pytest.raises(FileError, match="Input/output"):
        from_file(data, salvage=True)


def test_a_rate_that_changes_between_frames_is_refused(from_file):
    slower = written("FLAC", samples=TONE, rate=8000)
    with pytest.raises(AudioError, match="sample rate changes"):
        from_file(flac_stating(0, made("flac")) + slower[slower.index(b"\xff\xf8") :])


def test_several_tracks_are_refused_even_in_salvage(from_file):
    with pytest.raises(AudioError, match="2 audio tracks"):
        from_file(muxed("matroska", "flac", TONE, tracks=2), salvage=True)


def test_a_video_is_said_to_be_left_behind(from_file):
    assert from_file(made("video"))[1].omissions == ["its video track"]
