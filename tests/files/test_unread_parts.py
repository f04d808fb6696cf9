"""What FFmpeg passes over without a word is checked, carried or named as a loss."""

import struct
from uuid import UUID

import pytest
from odd_files import CHIRP, NOISE, muxed, written

from flexq import AudioError
from flexq.files.audio.containers import framed

M4A = muxed("ipod", "aac", NOISE[:4000], tags={"title": "Früh am Tag", "location": "+48.1+011.5/"})


def box(name, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), name) + b"".join(contents)


def in_movie(more):
    start = M4A.rindex(b"moov") - 4
    return M4A[:start] + box(b"moov", M4A[start + 8 :], more)


def tag(name, text):
    item = box(name, box(b"data", struct.pack(">II", 1, 0), text))
    return box(b"udta", box(b"meta", bytes(4), box(b"hdlr", bytes(8), b"mdir"), box(b"ilst", item)))


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (M4A, None),
        (in_movie(tag(b"\xa9alb", "Wälder".encode())), None),
        (in_movie(tag(b"tmpo", bytes(2))), None),
        (in_movie(tag(b"\xa9alb", b"IV")), None),
        (in_movie(tag(b"trkn", b"\0\0\0\3\0\x09\0\0")), None),
        (in_movie(tag(b"tmpo", b"\0\x78")), "tmpo"),
        (in_movie(tag(b"\xa9wrk", b"Tag")), "©wrk"),
        (in_movie(tag(b"\xa9wrk", b"Requiem")), "©wrk"),
        (in_movie(box(b"udta", box(b"tsrp", b'{"text": "a transcript"}'))), "tsrp"),
        (in_movie(box(b"uuid", bytes(16), b"<x:xmpmeta/>")), "uuid"),
        (M4A + box(b"emsg", b"an event"), "emsg"),
    ],
    ids=range(11),
)
def test_mp4_boxes_that_are_not_read_are_named(from_file, data, named):
    assert from_file(data)[1].omissions == ([f"its box {named}"] if named else [])


def wide(text):
    return f"{text}\0".encode("utf-16-le")


def wma(*attributes, in_library=False):
    """With one more object of attributes, each a name, a kind and a value."""
    data = muxed("asf", "wmav2", NOISE[:8000], coder={"b": "32000"}, tags={"artist": "Ann"})

    def asf_object(guid, body):
        return UUID(guid).bytes_le + struct.pack("<Q", 24 + len(body)) + body

    body = struct.pack("<H", len(attributes))
    for name, kind, value in attributes:
        if in_library:
            body += struct.pack("<4xHHI", len(wide(name)), kind, len(value)) + wide(name) + value
        else:
            body += struct.pack("<H", len(wide(name))) + wide(name)
            body += struct.pack("<HH", kind, len(value)) + value
    more = asf_object("d2d0a440-e307-11d2-97f0-00a0c95ea850", body)
    if in_library:
        more = asf_object("44231c94-9498-49d1-a141-1d134e457054", body)
        more = bytes(16) + struct.pack("<HI", 6, len(more)) + more
        more = asf_object("5fbf03b5-a92e-11cf-8ee3-00c00c205365", more)
    size, count = struct.unpack_from("<QI", data, 16)
    head = data[:16] + struct.pack("<QI", size + len(more), count + 1)
    return head + data[28:size] + more + data[size:]


@pytest.mark.parametrize("in_library", [False, True])
@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ([("WM/Genre", 0, wide("Folk")), ("Author", 0, wide("Ann"))], []),
        ([("ASFLeakyBucketPairs", 1, b"\1\2")], []),
        ([("WM/Genre", 0, wide("Folk")), ("WM/Genre", 0, wide("Jazz"))], ["WM/Genre"]),
        ([("Author", 0, wide("Bo"))], ["Author"]),
        (
            [("WM/MCDI", 1, b"\1\2"), ("Mood", 0, wide("calm")), ("ID", 6, b"1" * 16)],
            ["WM/MCDI", "ID"],
        ),
    ],
)
def test_wma_attributes_that_are_not_read_are_named(from_file, attributes, named, in_library):
    omissions = from_file(wma(*attributes, in_library=in_library))[1].omissions
    assert [omission.split()[-1] for omission in omissions] == named


@pytest.mark.parametrize(
    ("format", "codec"), [("ac3", "ac3"), ("eac3", "eac3"), ("matroska", "pcm_s16le")]
)
def test_a_flipped_bit_fails_the_checksum(from_file, format, codec):
    data = bytearray(muxed(format, codec, NOISE, 32000))
    from_file(bytes(data))
    data[len(data) // 2] ^= 1
    with pytest.raises(AudioError, match="damaged"):
        from_file(bytes(data))
    assert from_file(bytes(data), salvage=True)[1].repairs


def test_every_value_of_an_ape_tag_is_kept(from_file):
    data = muxed("wv", "wavpack", CHIRP / 32768, tags={"artist": "Ann#Bo", "title": "Dawn"})
    tags = from_file(data.replace(b"Ann#Bo", b"Ann\0Bo"))[1].metadata.tags
    assert (tags["artist"], tags["title"]) == ("Ann; Bo", "Dawn")


def test_the_comments_of_aiff_are_carried(from_file):
    texts = [bytes(6) + len(t).to_bytes(2) + t + bytes(len(t) % 2) for t in (b"one", b"more")]
    content = b"\0\2" + b"".join(texts)
    body = b"AIFFCOMT" + len(content).to_bytes(4) + content + written("AIFF")[12:]
    audio = from_file(b"FORM" + len(body).to_bytes(4) + body)[1]
    assert (audio.metadata.tags["comment"], audio.omissions) == ("one; more", [])


@pytest.mark.parametrize(
    ("before", "behind", "is_named"), [(44, 0, False), (700, 0, True), (44, 30, True)]
)
def test_wav_chunks_in_monkeys_audio_are_noticed(before, behind, is_named):
    """FFmpeg cannot write it. Its descriptor has the sizes of its seven parts."""
    head = struct.pack("<4sHH7I", b"MAC ", 3990, 0, 52, 24, 4, before, 1000, 0, behind)
    assert framed._has_wav_chunks(head) == is_named
