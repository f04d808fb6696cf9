"""A file's own word on its samples, channels and tags is honoured, checked, or named as a loss."""

import hashlib
import struct

import numpy as np
import pytest
from odd_files import (
    CHIRP,
    IMAGE,
    NOISE,
    chunk,
    id3,
    muxed,
    ogg_pages,
    read,
    tone_numbers,
    tones,
    wav,
    written,
)

from flexq import AudioError, Metadata
from flexq.files import endings
from flexq.files.audio.containers.ogg import sealed
from flexq.files.audio.excerpts import excerpt
from flexq.files.convert import decode_file, encode_file

BEXT, IXML = chunk(b"bext", b"B" * 603), chunk(b"iXML", b"<BWFXML/>")
WAVPACK = muxed("wv", "wavpack", CHIRP / 32768)
MP3 = written("MP3")


def info(*entries):
    return chunk(b"LIST", b"INFO" + b"".join(chunk(name, text + b"\0") for name, text in entries))


@pytest.mark.parametrize("format", ["PCM_S8", "PCM_16", "PCM_24", "matroska", "mp4"])
def test_flac_must_have_its_md5_sum(from_file, format):
    samples = NOISE[:6000].reshape(-1, 2)
    data = written("FLAC", format, samples) if "_" in format else muxed(format, "flac", samples)
    whole = from_file(data)[0]
    at = data.index(b"\0\0\x0b\xb8", data.find(b"dfLa") + 1) + 4  # behind the length
    data = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
    with pytest.raises(AudioError, match="MD5"):
        from_file(data)
    assert np.array_equal(from_file(data, salvage=True)[0], whole)


def test_wav_must_have_its_md5_sum(either):
    stated = chunk(b"MD5 ", hashlib.md5(CHIRP.tobytes()).digest()[::-1])
    assert len(either(wav(before=stated))[0]) == len(CHIRP)
    with pytest.raises(AudioError, match="MD5"):
        either(wav(CHIRP[::-1].tobytes(), before=stated))


def test_cool_edits_floats_are_not_taken_for_integers(either):
    samples, _ = either(wav(CHIRP.astype("<f4").tobytes(), bits=32, extra=b"\2\0\1\0"))
    assert np.array_equal(samples[:, 0], CHIRP / 32768)


def test_channels_are_put_in_wavs_order(from_file):
    samples, audio = from_file(muxed("mov", "pcm_s16le", tones(6), layout="FC+FL+FR+SL+SR+LFE"))
    assert tone_numbers(samples, 16000) == [2, 3, 1, 6, 4, 5]
    assert (audio.metadata.channel_mask, audio.omissions) == (0x60F, [])


@pytest.mark.parametrize(("layout", "is_named"), [("FL+FR+WL+WR", True), ("4 channels", False)])
def test_speakers_that_wav_lacks_are_named(from_file, layout, is_named):
    samples, audio = from_file(muxed("mov", "pcm_s16le", tones(4), layout=layout))
    assert tone_numbers(samples, 16000) == [1, 2, 3, 4]
    assert audio.omissions == ["its speaker layout"] * is_named


def test_b_format_is_named(either):
    plain, ambisonic = "00001000800000aa00389b71", "2107d3118644c8c1ca000000"
    data = wav(bytes(80), channels=4, mask=0)
    assert not either(data)[1].omissions
    data = data.replace(bytes.fromhex(plain), bytes.fromhex(ambisonic))
    assert "B-format" in either(data)[1].omissions[0]


def test_a_track_without_a_decoder_is_named_and_the_other_read(from_file):
    data = muxed("mov", "aac", NOISE[:8000], tracks=2)
    at = data.rindex(b"stsd")
    samples, audio = from_file(
        data[:at] + data[at:].replace(b"mp4a", b"zzzz").replace(b"esds", b"zzzz")
    )
    assert len(samples) == 8000 and "other audio track" in audio.omissions[0]


def opus_stating(rate, samples):
    first, *pages = ogg_pages(muxed("opus", "libopus", samples, 48000))
    return b"".join([sealed(first[:40] + struct.pack("<I", rate) + first[44:]), *pages])


@pytest.mark.parametrize(("level", "rate"), [(0.3, 48000), (0.01, 48000), (0, 16000)])
def test_opus_keeps_sound_above_the_rate_in_its_header(from_file, level, rate):
    time = np.arange(48000) / 48000
    sound = np.hanning(48000) * (
        0.3 * np.sin(2e3 * np.pi * time) + level * np.sin(2e4 * np.pi * time)
    )
    samples, audio = from_file(opus_stating(16000, sound))
    assert (audio.rate, len(samples)) == (rate, rate)
    assert not level or np.abs(np.fft.rfft(samples[:, 0]))[10000] > 0.7 * level * rate / 4


@pytest.mark.parametrize("number", [2, -1])
def test_an_empty_opus_packet_loses_nothing(from_file, number):
    pages = ogg_pages(muxed("opus", "libopus", NOISE[:40000]))
    whole, page = from_file(b"".join(pages))[0], pages[number]
    pages[number] = sealed(page[:26] + bytes([page[26] + 1, 0]) + page[27:])
    assert np.array_equal(from_file(b"".join(pages))[0], whole)


def wavpack_with(*parts):
    """With more parts in its first block."""
    more = b"".join(
        bytes([kind | 0x80 | 0x40 * (len(data) % 2)])
        + ((len(data) + 1) // 2).to_bytes(3, "little")
        + data
        + bytes(len(data) % 2)
        for kind, data in parts
    )
    size = (int.from_bytes(WAVPACK[4:8], "little") + len(more)).to_bytes(4, "little")
    return b"wvpk" + size + WAVPACK[8:32] + more + WAVPACK[32:]


def test_the_chunks_that_wavpack_stores_are_carried(from_file):
    samples, audio = from_file(wavpack_with((0x21, wav(b"", before=BEXT)), (0x22, IXML)))
    assert np.array_equal(samples[:, 0], CHIRP / 32768) and not audio.omissions
    assert [chunk(*entry) for entry in audio.metadata.chunks] == [BEXT, IXML]
    assert from_file(wavpack_with((0x23, bytes(999))))[1].omissions


def hybrid_wavpack():
    """A block of 100 zeros in WavPack's lossy coding."""
    parts = b"\2\0" + b"\3\0" + b"\4\0" + b"\5\3" + bytes(6) + b"\6\1\0\0" + b"\x0a\2"
    flags = 9 << 23 | 0x1800 | 0x8 | 0x4 | 1  # 44.1 kHz, the only block, hybrid, mono, 16 bits
    checksum = (2**32 - 1) * 3**100 % 2**32
    bits = "1" * 7 + "0" + f"{100:b}"[:0:-1] + "1" * 18
    parts += int(bits[::-1], 2).to_bytes(4, "little")
    fields = struct.pack("<IHH5I", 24 + len(parts), 0x407, 0, 100, 0, 100, flags, checksum)
    return b"wvpk" + fields + parts


def test_wavpacks_correction_file_is_named_and_is_no_recording(tmp_path):
    (tmp_path / "a.wv").write_bytes(hybrid_wavpack())
    audio = read(tmp_path / "a.wv")[1]
    assert audio.is_lossy and not audio.omissions
    (tmp_path / "a.wvc").write_bytes(hybrid_wavpack())
    assert "only the lossy part" in read(tmp_path / "a.wv")[1].omissions[0]
    assert not endings.is_recording(tmp_path / "a.wvc")


@pytest.mark.parametrize("ending", [".sln48", ".sln192", ".slin16", ".f32", ".siren14"])
def test_headerless_audio_is_known_by_its_ending(from_file, tmp_path, ending):
    with pytest.raises(AudioError, match="no header"):
        from_file(CHIRP.tobytes(), ending)
    assert endings.is_recording(tmp_path / f"some é{ending}")


def test_repeated_info_entries_are_all_kept(either):
    first = info((b"ICMT", b"dawn"), (b"IKEY", b"owl"), (b"IKEY", b"wind"))
    audio = either(wav(before=first, after=info((b"ICMT", b"rain"))))[1]
    assert audio.metadata.tags == {"comment": "dawn; rain", "ikey": "owl; wind"}


def test_the_chunks_of_a_joined_recording_are_named(from_file):
    assert not from_file(2 * wav(before=BEXT))[1].omissions
    other = wav(before=BEXT.replace(b"B", b"C"))
    assert "joined on" in from_file(wav(before=BEXT) + other)[1].omissions[0]


def test_a_value_that_another_tag_overrides_is_named(from_file):
    old = b"TAG" + b"Cut tit".ljust(124, b"\0") + b"\x11"
    assert not from_file(id3(TIT2=b"\0Cut title", TCON=b"\0Rock") + MP3 + old)[1].omissions
    for data in (id3(TIT2=b"\0Other") + MP3 + old, id3(TIT2=b"\0A") + id3(TIT2=b"\0B") + MP3):
        assert from_file(data)[1].omissions == ["a second value of its tag title"]


def test_every_comment_in_ogg_is_kept(from_file):
    tags = {
        "artist": "Ann",
        "artisX": "Bo",
        "comment": "dawn",
        "commenX": "wind",
        "duratioX": "long",
    }
    pages = ogg_pages(muxed("opus", "libopus", NOISE[:2000], tags=tags))
    for old, new in (b"sX=", b"st="), (b"enX=", b"ent="), (b"oX=", b"on="):
        pages[1] = sealed(pages[1].replace(old, new))
    found = from_file(b"".join(pages))[1].metadata.tags
    del found["software"]
    assert found == {
        "artist": "Ann; Bo",
        "description": "dawn",
        "comment": "wind",
        "duration": "long",
    }


@pytest.mark.parametrize("size", [515, 700])
def test_id3_of_version_4_with_the_sizes_of_version_3(from_file, size):
    tag = id3(4, APIC=b"\0image/png\0\3\0" + IMAGE[:size], TPE1=b"\0Ann")
    audio = from_file(tag + MP3)[1]
    assert audio.metadata.tags["artist"] == "Ann" and not audio.omissions
    assert audio.metadata.pictures[0].data == IMAGE[:size]


@pytest.mark.parametrize("note", ["Some notes on this take.", "录音的备注都写在这里了。\n"])
@pytest.mark.parametrize("format", [("flac", "flac"), ("mp3", "libmp3lame"), ("adts", "aac")])
def test_text_behind_the_last_frame_is_named(from_file, format, note):
    data = muxed(*format, np.r_[NOISE[:4000], np.zeros(4000)])
    assert not from_file(data)[1].omissions
    assert from_file(data + note.encode())[1].omissions == ["the text after its audio"]


def test_a_streams_stored_header_may_hold_more_than_its_metadata(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav() + b"Written by a recorder.")
    assert not encode_file(tmp_path / "a.wav", tmp_path / "a.fxq", {"lossless": True}).omissions
    assert read(tmp_path / "a.fxq")[1].omissions == ["the text after its audio"]


def test_flac_gets_a_comment_for_each_artist(tmp_path):
    artists = info((b"IART", b"Ann"), (b"IART", b"Bo"), (b"INAM", b"One; two"))
    (tmp_path / "a.wav").write_bytes(wav(before=artists))
    encode_file(tmp_path / "a.wav", tmp_path / "a.fxq", {"lossless": True})
    decode_file(tmp_path / "a.fxq", tmp_path / "a.flac", {})
    data = (tmp_path / "a.flac").read_bytes()
    assert b"ARTIST=Ann\t" in data and b"ARTIST=Bo" in data and b"TITLE=One; two" in data
    assert read(tmp_path / "a.flac")[1].metadata.tags == {"artist": "Ann; Bo", "title": "One; two"}


def test_an_excerpt_past_midnight_has_the_next_day_everywhere():
    def chunks(date, time, count):
        ixml = f"<BWF_ORIGINATION_DATE>{date}</BWF_ORIGINATION_DATE>"
        ixml += f"<BWF_ORIGINATION_TIME>{time}</BWF_ORIGINATION_TIME>"
        ixml += f"<BWF_TIME_REFERENCE_HIGH>0</><BWF_TIME_REFERENCE_LOW>{count}</>"
        bext = bytes(320) + f"{date}{time}".encode() + struct.pack("<Q", count) + bytes(256)
        return (b"bext", bext), (b"iXML", ixml.encode())

    whole = Metadata(chunks=chunks("2024-05-17", "23:59:59", 86399 * 16000))
    assert excerpt(whole, 16000, 19200, 100).chunks == chunks("2024-05-18", "00:00:00", 3200)
