"""Tags keep their meaning and bytes from one format to another, and through a stream."""

import io
import shutil
import subprocess
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from odd_files import IMAGE, NOISE, chunk, id3, muxed, wav, written

from flexq import AudioError, Metadata
from flexq.bitstream.header import Header
from flexq.bitstream.metadata import Picture, decode_text, pack_metadata, unpack_metadata
from flexq.files.audio.flac_out import write_flac
from flexq.files.audio.wav_metadata import from_chunks, to_chunks
from flexq.files.audio.wav_out import write_wav

COVER = Picture(3, "image/png", "Vorn ü", IMAGE)
GBK = "会议录音".encode("gbk")
MP3 = muxed("mp3", "libmp3lame", NOISE[:2000], options={"id3v2_version": "0"})


def decoded(metadata, write=write_wav, sample_format="int16", channels=1):
    """The file that a stream with this metadata becomes."""
    stored = unpack_metadata(pack_metadata(metadata))
    header = Header("ce", 16000, channels, sample_format, bytes(6), 128, 0, metadata=stored)
    write(file := io.BytesIO(), header, [np.zeros((99, channels), "f4")], 99, True)
    return file.getvalue()


def info(**texts):
    entries = [chunk(name.encode(), text + b"\0") for name, text in texts.items()]
    return chunk(b"LIST", b"INFO" + b"".join(entries))


def test_metadata_is_found_on_both_sides_of_the_samples(either):
    before, after = chunk(b"bext", b"B" * 603) + chunk(b"JUNK", bytes(9)), chunk(b"guan", b"GUANO")
    data = id3(TALB=b"\0Album") + wav(mask=4, before=before, after=after + info(INAM=b"Caf\xe9"))
    chunks = ((b"bext", b"B" * 603), (b"guan", b"GUANO"))
    assert either(data)[1].metadata == Metadata({"title": "Café", "album": "Album"}, 4, chunks)


@pytest.mark.parametrize(
    "tag",
    [
        id3(2, TT2=b"\0\xc9t\xe9", TCM=b"\0Someone", COM=b"\0eng\0Note", TYE=b"\x002020-05-17"),
        id3(
            3,
            0x80,
            TIT2=b"\1" + "Été".encode("utf-16") + b"\0\0",
            TCOM=b"\0Someone\0",
            COMM=b"\1eng\xff\xfe\0\0" + "Note".encode("utf-16"),
            TYER=b"\x002020",
            TDAT=b"\x001705",
        ),
        id3(
            4,
            TIT2="\3Été".encode(),
            TCOM=b"\2" + "Someone".encode("utf-16-be"),
            TXXX=b"\3comment\0Note",
            TDRC=b"\x032020-05-17",
        ),
    ],
)
def test_each_version_of_id3_is_read_wherever_it_stands(from_file, tag):
    expected = {"title": "Été", "composer": "Someone", "comment": "Note", "date": "2020-05-17"}
    aiff = written("AIFF") + b"ID3 " + len(tag).to_bytes(4) + tag
    for data in (tag + MP3, wav(after=chunk(b"id3 ", tag)), aiff, tag + written("FLAC")):
        audio = from_file(data)[1]
        assert audio.metadata.tags == expected and not audio.omissions


def test_id3v1_fills_in_what_version_2_lacks(from_file):
    old = b"TAG" + b"Cut tit".ljust(30, b"\0") + b"Artist".ljust(30) + bytes(63) + b"\7\xff"
    tags = from_file(id3(TIT2=b"\0Cut title") + MP3 + old)[1].metadata.tags
    assert tags == {"title": "Cut title", "artist": "Artist", "tracknumber": "7"}


@pytest.mark.parametrize("format", [("opus", "libopus"), ("ipod", "aac"), ("webm", "libopus")])
def test_tags_as_ffmpeg_writes_them(from_file, format):
    tags = {"title": "会议", "comment": "Note", "album_artist": "Band", "track": "3"}
    found = from_file(muxed(*format, NOISE[:2000], tags=tags))[1].metadata.tags
    del found["software"]
    assert found == {"title": "会议", "comment": "Note", "albumartist": "Band", "tracknumber": "3"}


@pytest.mark.parametrize("write", [write_wav, write_flac])
def test_other_programs_find_tags_and_pictures(from_file, write):
    tags = {"title": "One", "composer": "Someone", "albumartist": "Band", "site": "Marsh"}
    metadata = Metadata(tags | {"isrc": "GBAYE0000351"}, pictures=(COVER,))
    data = decoded(metadata, write)
    assert from_file(data)[1].metadata == metadata
    with av.open(io.BytesIO(data)) as container:
        seen = {name.lower(): value for name, value in container.metadata.items()}
        assert bytes(next(container.demux(video=0))) == IMAGE
    assert [seen[name] for name in ("composer", "album_artist", "site")] == [*tags.values()][1:]
    assert write is write_flac or (b"TCOM" in data and b"TPE2" in data and b"TSRC" in data)


def test_text_in_a_code_page_keeps_its_bytes(from_file):
    quoted = b"Caf\xe9 \x96 \x93A\x94\x81"
    tag = id3(TIT2=b"\0" + GBK, TPE1=b"\0" + quoted)
    for data in (wav(before=info(INAM=GBK, IART=quoted)), tag + MP3):
        metadata = from_file(data)[1].metadata
        assert metadata.tags["artist"] == "Café – “A”\x81"
        by_way_of_flac = from_file(decoded(metadata, write_flac))[1].metadata
        for carried in (metadata, by_way_of_flac):
            assert info(INAM=GBK, IART=quoted) in decoded(carried)


@pytest.mark.parametrize("format", [("ipod", "aac"), ("matroska", "flac"), ("wv", "wavpack")])
def test_text_that_ffmpeg_finds_keeps_its_bytes(from_file, format):
    stand_in = "?" * len(GBK)
    data = muxed(*format, NOISE[:2000], tags={"title": stand_in}).replace(stand_in.encode(), GBK)
    assert from_file(data)[1].metadata.tags["title"].data == GBK


def test_info_and_id3_that_disagree_are_both_kept(from_file):
    tag = id3(4, TIT2="\3会议".encode(), POPM=b"me\0\x7f")
    data = decoded(from_file(wav(before=info(INAM=b"??"), after=chunk(b"id3 ", tag)))[1].metadata)
    assert info(INAM=b"??") in data and tag[10:] in data


def test_an_id3_chunk_that_format_1_stored_whole_is_written_whole():
    tag = id3(TIT2=b"\0Title", TCOM=b"\0Someone")
    data = decoded(Metadata({"title": "Title"}, chunks=((b"id3 ", tag),)))
    assert chunk(b"id3 ", tag) in data and data.count(b"ID3") == 1


def test_filler_is_not_stored(from_file):
    filler = np.random.default_rng(0).bytes(30000)
    audio = from_file(wav(before=chunk(b"LIST", filler) + chunk(b"JUNK", bytes(17 << 20))))[1]
    assert audio.metadata == Metadata() and not audio.omissions


def test_what_cannot_be_carried_is_named_once_and_the_audio_is_read(from_file):
    huge = chunk(b"iXML", bytes(17 << 20))
    samples, audio = from_file(wav(before=huge + huge))
    assert len(samples) == 4001 and audio.omissions == ["metadata past the limit of 16 MiB"]
    assert from_file(written("AIFF") + b"MARK\0\0\0\2\0\0")[1].omissions == ["its chunk MARK"]


def test_thousands_of_tags_in_a_row_are_not_all_joined(from_file):
    samples, audio = from_file(5000 * id3(POPM=b"me\0\x7f") + wav())
    assert len(samples) == 4001 and len(audio.metadata.chunks) == 64 and audio.omissions


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"tags": {"year": 2020}}, "strings"),
        ({"tags": ["title"]}, "dictionary"),
        ({"channel_mask": -1}, "32 bits"),
        ({"channel_mask": "3"}, "32 bits"),
        ({"chunks": (("bext", b""),)}, "4 bytes"),
        ({"chunks": ((b"cue", b""),)}, "4 bytes"),
        ({"chunks": ((b"iXML", "<a/>"),)}, "4 bytes"),
        ({"pictures": ((3, "image/png", b"PNG"),)}, "a picture is"),
    ],
)
def test_metadata_of_the_wrong_kind_is_refused_with_the_rule(fields, rule):
    with pytest.raises(AudioError, match=rule):
        pack_metadata(Metadata(**fields))


def test_a_file_name_that_is_not_utf_8_keeps_its_bytes_in_a_tag():
    name = GBK.decode(errors="surrogateescape")
    assert unpack_metadata(pack_metadata(Metadata({"source": name}))).tags["source"].data == GBK


@pytest.mark.skipif(not shutil.which("flac"), reason="needs the flac tool")
@pytest.mark.parametrize(("sample_format", "channels"), [("int16", 1), ("int24", 2), ("int24", 1)])
def test_the_flac_tool_gives_back_the_chunks(from_file, tmp_path, sample_format, channels):
    metadata = Metadata({"title": "One"}, chunks=((b"bext", b"B" * 603),))
    (tmp_path / "a.flac").write_bytes(decoded(metadata, write_flac, sample_format, channels))
    subprocess.run(["flac", "-sd", "--keep-foreign-metadata", tmp_path / "a.flac"], check=True)
    samples, audio = from_file((tmp_path / "a.wav").read_bytes())
    assert replace(audio.metadata, channel_mask=0) == metadata and len(samples) == 99


NAMES = st.sampled_from(["title", "comment", "lyrics", "composer", "site", "ieng", "source"])
VALUES = st.binary(min_size=1).filter(all).map(decode_text) | st.text("aé会=;\n", min_size=1)


@given(st.dictionaries(NAMES, VALUES, min_size=1))
def test_any_tags_survive_a_stream_and_wav(tags):
    stored = unpack_metadata(pack_metadata(Metadata(tags)))
    back = from_chunks(to_chunks(stored), pytest.fail)
    assert back.tags == tags
    assert pack_metadata(Metadata({n: back.tags[n] for n in tags})) == pack_metadata(stored)
