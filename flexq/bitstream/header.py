"""The header of a stream: what a decoder must know before the first block."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

from flexq.bitstream.fields import Cursor, CutShort, sized, varint
from flexq.bitstream.marks import Mark, pack_mark, unpack_mark
from flexq.bitstream.metadata import Metadata
from flexq.errors import StreamError

FORMAT_VERSION = 2

# A stream stores a place in each of these, so they only ever grow at the end, to 16 at most.
MODES = ("vbr", "cbr", "ce", "cr", "lossless", "band")
SAMPLE_FORMATS = ("int16", "int24", "int32", "float32", "float64")

MODEL_MODES, ARCHIVE_MODES = MODES[:4], MODES[4:]
"""The modes that need a model, and those for archives, whose model hash is NO_MODEL."""

ONE_BYTE_CODINGS = ("uint8", "ulaw", "alaw")
"""Variants 1 to 3 of `lossless` say that its int16 samples came from one of these."""

LAWS = ONE_BYTE_CODINGS[1:]
"""The codings of telephone calls, by ITU-T G.711."""

MIN_RATE, MAX_RATE = 1000, 768_000
MAX_CHANNELS = 64
MAX_BLOCK_LENGTH = 1 << 20
MAX_BLOCK_SAMPLES = 1 << 23  # over all channels
MAX_VARIANT = (1 << 24) - 1
MAX_TRIM = 2 * MAX_BLOCK_LENGTH
MODEL_HASH_BYTES = 6
NO_MODEL = bytes(MODEL_HASH_BYTES)

# In `vbr` and `ce`, variants above the first count whole dB of a guaranteed SNR, and those from the
# second on count hundredths.
_WHOLE_SNR, _FINE_SNR = 7, 128
_USUAL_RATES = (
    *(8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000),
    *(176_400, 192_000, 250_000, 256_000, 300_000, 352_800, 384_000, 500_000, 768_000),
)
_MAX_EXTRAS_BYTES = 127
# Extras with odd numbers must be understood, and those with even ones may be skipped.
_TRIM, _LAW, _SECOND_MODEL, _OLD_BLOCKS = 1, 2, 3, 5
_MUTED, _LOST, _END_LOST = 4, 6, 8


@dataclass(frozen=True)
class Header:
    """A stream's settings. Lengths count the samples of one channel."""

    mode: str
    rate: int
    channels: int
    sample_format: str
    model_hash: bytes
    block_length: int  # of every block but the last
    variant: int  # a setting of the mode: for `cr` and `cbr`, the bits in a frame
    metadata: Metadata = field(default_factory=Metadata)
    trim: int = 0  # what the first blocks hold before the audio starts
    version: int = FORMAT_VERSION
    law: str | None = None  # which of LAWS a lossy stream's source had, if either
    second_model_hash: bytes | None = None  # of a model that blocks may name instead
    old_blocks: range = range(0)  # those that a cut has copied from a stream of format 1
    muted: Mark = field(default_factory=Mark)  # silenced on purpose, in one channel or all
    lost: Mark = field(default_factory=Mark)  # silence that a repair put in place of damage
    is_end_lost: bool = False  # a repair found no end, so the recording may have gone on

    @property
    def history(self) -> list[str]:
        """What the marks tell, in words."""
        told = [f"muted {self.muted.text(self.rate)}"] if self.muted else []
        told += [f"lost, and silent, {self.lost.text(self.rate)}"] if self.lost else []
        return told + ["its end was missing, so it may lack audio there"] * self.is_end_lost

    @property
    def snr(self) -> float | None:
        """The SNR in dB that the stream was coded for. Format 1 does not say."""
        if self.version == 1 or self.mode not in ("vbr", "ce") or self.variant <= _WHOLE_SNR:
            return None
        if self.variant < _FINE_SNR:
            return self.variant - _WHOLE_SNR
        return (self.variant - _FINE_SNR) / 100

    @property
    def band_snr(self) -> float | None:
        """The SNR in dB that a stream of mode `band` keeps in every tile."""
        return self.variant / 100 if self.mode == "band" else None

    @property
    def coding(self) -> str:
        """How a WAV file holds the samples: as `sample_format`, or in one of ONE_BYTE_CODINGS."""
        is_narrow = (self.mode, self.sample_format) == ("lossless", "int16")
        if is_narrow and 0 < self.variant <= len(ONE_BYTE_CODINGS):
            return ONE_BYTE_CODINGS[self.variant - 1]
        return self.sample_format

    def marked_as(self, other: Header) -> Header:
        """With the marks of a stream of the same audio, which may have another rate."""
        muted, lost = (mark.scaled(other.rate, self.rate) for mark in (other.muted, other.lost))
        return replace(self, muted=muted, lost=lost, is_end_lost=other.is_end_lost)

    def in_newest_format(self, blocks: int) -> Header:
        """The header under which this stream's payloads, `blocks` in number, can be copied."""
        old_blocks = range(blocks) if self.version == 1 else self.old_blocks
        return replace(self, version=FORMAT_VERSION, old_blocks=old_blocks)


def hundredths(snr: float) -> int:
    """An SNR as a header states it: in hundredths of a dB, and never more than is kept."""
    return math.floor(round(100 * snr, 6))


def snr_variant(snr: float) -> int:
    """The inverse of `Header.snr`, up to 120 dB. Whole decibels take one byte."""
    return _WHOLE_SNR + int(snr) if snr == int(snr) else _FINE_SNR + hundredths(snr)


def pack_settings(header: Header) -> bytes:
    """Every field but the metadata and the version, in the newest format."""
    kinds = MODES.index(header.mode) << 4 | SAMPLE_FORMATS.index(header.sample_format)
    extras = varint(_TRIM) + sized(varint(header.trim)) if header.trim else b""
    extras += varint(_LAW) + sized(bytes([LAWS.index(header.law)])) if header.law else b""
    if header.second_model_hash:
        extras += varint(_SECOND_MODEL) + sized(header.second_model_hash)
    if old := header.old_blocks:
        extras += varint(_OLD_BLOCKS) + sized(varint(old.start) + varint(old.stop))
    extras += varint(_END_LOST) + sized(b"") if header.is_end_lost else b""
    extras += _pack_marks(header, _MAX_EXTRAS_BYTES - len(extras))
    rate = _USUAL_RATES.index(header.rate) if header.rate in _USUAL_RATES else header.rate
    numbers = 2 * (header.channels - 1) + bool(extras), rate, header.block_length, header.variant
    fixed = bytes([kinds]) + b"".join(map(varint, numbers)) + header.model_hash
    return fixed + (sized(extras) if extras else b"")


def _pack_marks(header: Header, room: int) -> bytes:
    """As many ranges as fit in `room` bytes. One of each mark always does."""
    marks, most = {_MUTED: header.muted, _LOST: header.lost}, room // 2
    while True:
        marks = {number: mark.joined(most) for number, mark in marks.items() if mark}
        packed = b"".join(varint(number) + sized(pack_mark(mark)) for number, mark in marks.items())
        if len(packed) <= room:
            return packed
        most -= 1


def unpack_settings(cursor: Cursor, version: int) -> tuple[Header, str | None]:
    """The inverse of `pack_settings`, and anything in it that needs a later reader.

    Only a checksum can tell such news from damage, so the caller raises the error.
    """
    (kinds,) = cursor.take(1)
    if version == 1:
        mode, sample_format, channels, has_extras = kinds >> 6, kinds >> 3 & 7, kinds & 7, 0
        rate = cursor.varint(MIN_RATE, MAX_RATE)
    else:
        mode, sample_format = divmod(kinds, 16)
        channels, has_extras = divmod(cursor.varint(0, 2 * MAX_CHANNELS - 1), 2)
        rate = cursor.varint(0, MAX_RATE)
        rate = _USUAL_RATES[rate] if rate < len(_USUAL_RATES) else rate
    block_length = cursor.varint(1, min(MAX_BLOCK_LENGTH, MAX_BLOCK_SAMPLES // (channels + 1)))
    if rate < MIN_RATE:
        raise StreamError("a field is out of range")
    news = None
    if sample_format >= len(SAMPLE_FORMATS):
        news, sample_format = f"sample format {sample_format}", 0
    if mode >= len(MODES):
        news, mode = f"mode {mode}", 0
    header = Header(
        mode=MODES[mode],
        sample_format=SAMPLE_FORMATS[sample_format],
        channels=channels + 1,
        rate=rate,
        block_length=block_length,
        variant=cursor.varint(0, MAX_VARIANT),
        model_hash=cursor.take(MODEL_HASH_BYTES),
        version=version,
    )
    extras = Cursor(cursor.sized(_MAX_EXTRAS_BYTES) if has_extras else b"")
    try:
        while extras.at < len(extras.data):
            number, value = extras.varint(0, 1 << 32), extras.sized(_MAX_EXTRAS_BYTES)
            if number == _TRIM:
                header = replace(header, trim=Cursor(value).varint(0, MAX_TRIM))
            elif number == _LAW and value in (b"\0", b"\1"):
                header = replace(header, law=LAWS[value[0]])
            elif number == _SECOND_MODEL:
                header = replace(header, second_model_hash=Cursor(value).take(MODEL_HASH_BYTES))
            elif number == _OLD_BLOCKS:
                ends = Cursor(value)
                old = range(ends.varint(0, 1 << 32), ends.varint(0, 1 << 32))
                header = replace(header, old_blocks=old)
            elif number in (_MUTED, _LOST):
                with suppress(StreamError):  # like any even extra, it cannot make a stream invalid
                    mark = unpack_mark(value)
                    muted, lost = (mark, header.lost) if number == _MUTED else (header.muted, mark)
                    header = replace(header, muted=muted, lost=lost)
            elif number == _END_LOST:
                header = replace(header, is_end_lost=True)
            elif number % 2:
                news = f"header field {number}"
    except CutShort as error:  # more bytes of the stream would not help
        raise StreamError("a field is out of range") from error
    return header, news
