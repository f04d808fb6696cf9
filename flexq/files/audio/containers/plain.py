"""Formats of one header and then the samples: NIST SPHERE, Sun's AU and sox's own."""

import math
import re
import struct

from flexq.bitstream.metadata import Metadata, decode_text
from flexq.errors import AudioError
from flexq.files.audio import av_in, pcm, sndfile_in
from flexq.files.audio.containers import sizes
from flexq.files.audio.recording import Reading, Recording, Shape
from flexq.files.audio.region import Region

_LONGEST_HEADER = 1 << 16
_SPHERE_CODINGS = {"ulaw": "ulaw", "mu-law": "ulaw", "alaw": "alaw"}
_AU_CODINGS = dict(enumerate(["ulaw", "int8", "int16", "int24", "int32", "float32", "float64"], 1))
_AU_CODINGS[27] = "alaw"
_AU_G722 = 24


def read_sphere(region: Region, reading: Reading) -> Recording:
    """The first recording in a SPHERE file. The fields that describe no samples become tags."""
    head = region.read(0, _LONGEST_HEADER).partition(b"\nend_head")[0]
    lines = re.findall(rb"^(\w+) +-\w+ +(.*?)\s*$", head, re.MULTILINE)
    fields = {name.decode().lower(): decode_text(value) for name, value in lines}
    try:
        start, rate = int(head[8:16]), round(float(fields["sample_rate"]))
        channels, frames = int(fields.pop("channel_count", 1)), int(fields.get("sample_count", 0))
        kind, _, compression = fields.get("sample_coding", "pcm").lower().partition(",")
        width = int(fields.get("sample_n_bytes", 2))
    except (KeyError, ValueError, OverflowError) as error:
        raise AudioError("the SPHERE header is damaged") from error
    tags = {name: value for name, value in fields.items() if not name.startswith("sample_")}
    if kind == "pcm" and compression.startswith("embedded-shorten"):
        recording = av_in.read(region, "nistsphere", reading, {}, frames)
        return recording._replace(metadata=Metadata(tags))
    order = fields.get("sample_byte_format", "01")
    if compression or (kind != "pcm" and kind not in _SPHERE_CODINGS) or "shortpack" in order:
        raise AudioError(
            f"flexq does not read SPHERE's coding {fields.get('sample_coding', order)}; "
            "LDC's sph2pipe converts it, and keeps none of the header's other fields"
        )
    coding = _SPHERE_CODINGS.get(kind) or pcm.coding_of("int", 8 * width)
    stated = frames * pcm.CODINGS[coding].width
    if stated != len(region) - start:  # which it is if the writer counted over all channels
        stated *= channels
    extent = sizes.settle(region, max(start, 0), stated, reading)
    shape = Shape(rate, channels, coding)
    return sizes.uncompressed(extent, shape, "<" if order[:1] == "0" else ">", Metadata(tags))


def read_sox(region: Region, reading: Reading) -> Recording:
    """The first recording in a file of sox's own format."""
    order = "<" if region.read(0, 1) == b"." else ">"
    size, count, hertz, channels, _ = struct.unpack(order + "IQd2I", region.read(4, 28).ljust(28))
    extent = sizes.settle(region, 4 + size, 4 * count, reading)
    shape = Shape(round(hertz) if math.isfinite(hertz) else 0, channels, "int32")
    return sizes.uncompressed(extent, shape, order, _note(region[32 : 4 + size]))


def read_au(region: Region, reading: Reading) -> Recording:
    """The first recording in an AU file."""
    order = ">" if region.read(0, 1) == b"." else "<"
    start, stated, kind, rate, channels = struct.unpack(order + "5I", region.read(4, 20).ljust(20))
    extent = sizes.settle(region, start, stated, reading)
    metadata = _note(region[24:start])
    if kind in _AU_CODINGS:
        return sizes.uncompressed(extent, Shape(rate, channels, _AU_CODINGS[kind]), order, metadata)
    patches = {8: b"\xff" * 4} if len(extent.samples) != stated else {}
    if kind == _AU_G722:
        return sizes.compressed(av_in.read(extent.whole, "au", reading, patches), extent, metadata)
    return sizes.compressed(sndfile_in.read(extent.whole, reading, patches), extent, metadata)


def _note(region: Region) -> Metadata:
    note = region.read(0, _LONGEST_HEADER).partition(b"\0")[0].strip()
    return Metadata({"comment": decode_text(note)} if note else {})
