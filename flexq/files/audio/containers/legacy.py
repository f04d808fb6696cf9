"""Old formats whose libraries read to the end of the file, whatever it states and holds.

Each reader here finds where the first recording ends, and leaves only that to be decoded.
"""

import re

from flexq.bitstream.metadata import Metadata
from flexq.files.audio import av_in, sndfile_in
from flexq.files.audio.containers import apple, chunks, sizes
from flexq.files.audio.containers.trailers import TRIVIAL_BYTES, name_last_text, read_behind
from flexq.files.audio.recording import ALL_TAKEN, SOME_TAKEN, Reading, Recording
from flexq.files.audio.region import Region

_SVX = chunks.Dialect(">4sI", 2, b"BODY")
_OF_THE_SAMPLES = (b"VHDR", b"CHAN")
_WVE_HEADER_BYTES = 32
_SAME_START = 12  # bytes, which hold the signature and then the rate or the layout
_VOC_KINDS, _VOC_UNREAD = range(1, 10), range(3, 8)
_SOX_SLIP = 8  # bytes that sox leaves out of the size of its one block
# A frame's first byte gives its kind and so its size, by RFC 4867. Kind 15 has no more bytes.
_AMR_SIZES = {
    b"#!AMR\n": [12, 13, 15, 17, 19, 20, 26, 31, 5],
    b"#!AMR-WB\n": [17, 23, 32, 36, 40, 46, 50, 58, 60, 5],
}
_AMR_RUN, _AMR_PIECE = 8, 1 << 18


def read_svx(region: Region, reading: Reading) -> Recording:
    """The first recording in an Amiga IFF file."""
    before, body = chunks.before_samples(region.read, 12, _SVX, reading)
    counted = 8 + int.from_bytes(region.read(4, 4))
    extent = sizes.settle(region, body.start, body.size, reading, _SVX, counted)
    size = min(len(extent.samples), 2**32 - 1)
    patches = {body.start - 4: size.to_bytes(4)} if size != body.size else {}
    recording = sndfile_in.read(region[: body.start + len(extent.samples)], reading, patches)
    notes = [chunk for chunk in before + extent.chunks if chunk[0] not in _OF_THE_SAMPLES]
    metadata = apple.metadata_of(notes, recording.shape.channels, reading)
    return sizes.compressed(recording, extent, metadata)


def read_wve(region: Region, reading: Reading) -> Recording:
    """The first recording in a Psion file."""
    extent = sizes.settle(region, _WVE_HEADER_BYTES, int.from_bytes(region.read(18, 4)), reading)
    return sizes.compressed(sndfile_in.read(extent.whole, reading, {}), extent, Metadata())


def read_unsized(region: Region, reading: Reading) -> Recording:
    """The first recording in a file that states no length, such as IRCAM's.

    Tags and another such header end it. Nothing tells other bytes from samples.
    """
    end = region.find(re.escape(region.read(0, _SAME_START)), 1)
    extent = sizes.settle(region[:end], 0, 0, reading)._replace(rest=region[end:])
    name_last_text(extent.whole, reading)
    recording = sndfile_in.read(extent.whole, reading, {})
    return sizes.compressed(recording, extent, recording.metadata)


def read_voc(region: Region, reading: Reading) -> Recording:
    """The first recording in a Creative Voice file: blocks of a kind and a size, then a zero."""
    at, patches = int.from_bytes(region.read(20, 2), "little"), {}
    is_like_sox = region.read(22, 2) + region.read(at, 1) == b"\x0a\x01\x09"
    while len(head := region.read(at, 4)) == 4 and head[0] in _VOC_KINDS:
        size = int.from_bytes(head[1:], "little")
        if is_like_sox and size + _SOX_SLIP < 1 << 24:
            size += _SOX_SLIP
            patches[at + 1], is_like_sox = size.to_bytes(3, "little"), False
        if head[0] in _VOC_UNREAD:
            reading.omit("its blocks of silence, text or repeats")
        at += 4 + size
    if at - len(region) > TRIVIAL_BYTES:
        reading.doubt(f"cut short: it has {len(region)} of its {at} bytes", ALL_TAKEN)
    at += region.read(at, 1) == b"\0"
    trailer = read_behind(region[at:], reading)
    recording = av_in.read(region[:at], "voc", reading, patches)
    return recording._replace(metadata=trailer.metadata, rest=trailer.rest)


def amr_end(region: Region, reading: Reading) -> int:
    """Step over the frames of the first recording. Where they start again, there was damage."""
    signature = region.read(0, 9).partition(b"\n")[0] + b"\n"
    kinds = [*enumerate(_AMR_SIZES[signature]), (14, 0), (15, 0)]
    good, bad = (
        b"|".join(rb"\x%02x.{%d}" % (8 * kind + mark, size) for kind, size in kinds)
        for mark in (4, 0)
    )
    frames = re.compile(rb"(?:%b|(?!\0{13})(?:%b))*+" % (good, bad), re.DOTALL)  # zeros are filler
    at, stop = len(signature), region.find(rb"#!AMR(-WB)?\n", 1)
    while True:
        while (run := frames.match(region[:stop].read(at, _AMR_PIECE))) and run.end():
            at += run.end()
        again = re.search(
            rb"(?:%b){%d}" % (good, _AMR_RUN), region[:stop].read(at, _AMR_PIECE), re.DOTALL
        )
        if not again:
            return at
        reading.doubt(f"damaged at byte {region.start + at}", SOME_TAKEN)
        at += again.start()
