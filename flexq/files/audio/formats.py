"""The table of audio formats: how each is recognised, and which reader takes it."""

import re
from typing import NamedTuple

from flexq.bitstream.records import MAGIC
from flexq.files.audio.region import Region

_HEAD_BYTES = 512
_MOST_ZEROS = 1 << 20


class Format(NamedTuple):
    """`reader` is one of flexq's own containers, or else the name of a demuxer in FFmpeg.

    `signature` is a regular expression for a file's first bytes. One that is `weak` is a few bits
    that raw samples can have too, so it counts only where the ending says nothing else.
    """

    reader: str
    signature: bytes | None
    endings: str
    weak: bool = False


_STILL_IMAGES = rb"hei[cmsx]|hev[cx]|mif1|msf1|avi[fs]|crx "
STREAM = Format("fxq", MAGIC + rb"[\1-\x08]", "fxq")
FORMATS = (
    STREAM,
    Format("wav", rb"(RIF[FX]|RF64|BW64)....WAVE", "wav wave bwf rf64 wav49 amb"),
    Format("w64", rb"riff\x2e\x91\xcf\x11", "w64"),
    Format("aiff", rb"FORM....AIF[FC]", "aif aiff aifc"),
    Format("caf", rb"caff\0\x01", "caf"),
    Format("sphere", rb"NIST_1A", "sph nist wv1 wv2"),
    Format("au", rb"\.snd\0|dns\..{3}\0", "au snd"),
    Format("flac", rb"fLaC", "flac"),
    Format("ogg", rb"OggS\0", "ogg oga ogv opus spx"),
    Format("matroska", rb"\x1aE\xdf\xa3", "mka mkv webm weba"),
    Format(
        "mov",
        rb"....ftyp(?!%b)|\0...(moov|mdat|wide)" % _STILL_IMAGES,
        "m4a m4b m4r m4v mp4 mov qta 3gp 3gpp 3g2 3ga",
    ),
    Format("asf", rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", "wma wmv asf"),
    Format("avi", rb"RIFF....AVI ", "avi"),
    Format("flv", rb"FLV\x01", "flv"),
    Format("mpeg", rb"\0\0\x01\xba", "mpg mpeg vob"),
    Format("mpegts", rb"(....)?G[@`][\0-\x1f].{185}(....)?G.{187}(....)?G", "m2ts", weak=True),
    Format("mxf", rb"\x06\x0e\x2b\x34\x02\x05\x01\x01", "mxf"),
    Format("rm", rb"\.RMF\0|\.ra\xfd", "ra"),
    Format("wv", rb"wvpk", "wv"),
    Format("ape", rb"MAC .\x0f", "ape"),
    Format("tta", rb"TTA1", "tta"),
    Format("tak", rb"tBaK", "tak"),
    Format("shn", rb"ajkg[\0-\x03]", "shn"),
    Format("mpc", rb"MP\+[\x07\x17]", ""),
    Format("mpc8", rb"MPCKSH", "mpc"),
    Format("amr", rb"#!AMR(-WB)?\n", "amr awb"),
    Format("qcp", rb"RIFF....QLCM", "qcp"),
    Format("dss", rb"[\x02\x03]dss", "dss"),
    Format("dsf", rb"DSD \x1c\0", "dsf"),
    Format("iff", rb"FRM8.{8}DSD ", "dff"),
    Format("oma", rb"ea3\x03|EA3.\0", "oma aa3"),
    Format("voc", rb"Creative Voice File", "voc"),
    Format("sox", rb"\.SoX|XoS\.", "sox"),
    Format("mp3", rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xef]", "mp3 mp2 mp1 mpga", weak=True),
    Format("aac", rb"\xff[\xf0\xf1\xf8\xf9]", "aac adts", weak=True),
    Format("ac3", rb"\x0b\x77...[\0-\x57]", "ac3", weak=True),
    Format("eac3", rb"\x0b\x77...[\x58-\x87]", "eac3 ec3", weak=True),
    Format("dts", rb"\x7f\xfe\x80\x01", "dts"),
    Format("gsm", None, "gsm"),
    Format("g722", None, "g722"),
    Format("g729", None, "g729"),
    Format("svx", rb"FORM....(8SVX|16SV)", "8svx"),
    Format("wve", rb"ALawSound", "wve"),
    Format(
        "unsized",
        rb"d\xa3[\x01-\x04]\0|\0[\x01-\x04]\xa3d|PVF1\n|( paf|fap )\0{4}",
        "ircam paf pvf",
    ),
    # Recordings that nothing here reads:
    Format("", rb"\x02?#!SILK_V3|\x03ds2", "silk ds2 msv dvf aax"),
)

_ASTERISK_RATES = ("", 8, 12, 16, 24, 32, 44, 48, 96, 192)  # kHz
HEADERLESS = {
    **dict.fromkeys([".ul", ".ulw", ".ulaw", ".mu", ".mulaw", ".pcmu"], "mulaw"),
    **dict.fromkeys([".al", ".alw", ".alaw", ".pcma"], "alaw"),
    **dict.fromkeys([".raw", ".pcm", ".s16", ".sw"], "s16le"),
    **{f".{name}{rate}": "s16le" for name in ("sln", "slin") for rate in _ASTERISK_RATES},
    **{f".{name}": f"{name}le" for name in ("u16", "s24", "u24", "s32", "u32", "f32", "f64")},
    **{".s8": "s8", ".sb": "s8", ".u8": "u8", ".ub": "u8", ".uw": "u16le", ".l16": "s16be"},
    **dict.fromkeys([".vox", ".g711", ".g719", ".g723", ".g726", ".siren7", ".siren14"], "CODING"),
}
"""Endings of bare samples, which state no rate, with FFmpeg's name for their likely coding."""

CORRECTION = ".wvc"
"""The ending of what makes a lossy WavPack file lossless. It starts as audio does, but is none."""

BY_ENDING = {f".{ending}": entry for entry in FORMATS for ending in entry.endings.split()}


def by_content(region: Region, weak: bool = True) -> Format | None:
    """The format whose signature starts `region`."""
    head = region.read(0, _HEAD_BYTES)
    for entry in FORMATS:
        if entry.signature and (weak or not entry.weak) and re.match(entry.signature, head, re.S):
            return entry
    return None


def identify(region: Region, ending: str) -> tuple[Format | None, int]:
    """A file's format, and where its audio starts behind any ID3 tags and their padding."""
    start = 0
    while size := id3_size(region.read(start, 10)):
        start += size
    if entry := by_content(region[start:], weak=False):
        return entry, start
    named = BY_ENDING.get(ending)
    if ending in HEADERLESS or (named and not named.signature):
        return named, start
    if entry := by_content(region[start:]):
        return entry, start
    if not (named and named.weak):  # only a stream of frames may begin with something else
        if not start:
            return None, 0
        named = BY_ENDING[".mp3"]
    start += region[start : start + _MOST_ZEROS].find(rb"[^\0]")
    return by_content(region[start:]) or named, start


def id3_size(head: bytes) -> int:
    """The bytes in the ID3v2 tag that starts with these ten, or 0 if none does."""
    if not re.match(rb"ID3[\x02-\x04]..[\0-\x7f]{4}", head, re.DOTALL):
        return 0
    footer = 10 if head[3] == 4 and head[5] & 0x10 else 0
    return 10 + seven_bit_number(head[6:10]) + footer


def seven_bit_number(data: bytes) -> int:
    """ID3 leaves the top bit of a size's bytes clear, so that none looks like an MP3 frame."""
    return sum(byte << 7 * place for place, byte in enumerate(reversed(data)))
