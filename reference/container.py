"""A plain reader of the container, written from docs/format-container.md."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

MODES = ["vbr", "cbr", "ce", "cr", "lossless", "band"]
SAMPLE_FORMATS = ["int16", "int24", "int32", "float32", "float64"]
RATES = [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000]
RATES += [176400, 192000, 250000, 256000, 300000, 352800, 384000, 500000, 768000]
LATER = "the stream needs a later decoder"

Header = dict[str, Any]  # the fields of the identity and of the metadata, by name
Block = tuple[bytes, int]  # a payload, and the samples that it holds of each channel


class Bytes:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        require(self.at <= len(self.data), "cut short")
        return self.data[self.at - size : self.at]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def varint(self, low: int, high: int) -> int:
        value = 0
        for place in range(7):
            byte = self.integer(1)
            value += byte % 128 * 128**place
            if byte < 128:
                require(low <= value <= high, "field out of range")
                return value
        raise ValueError("varint too long")

    def string(self) -> bytes:
        return self.take(self.varint(0, 2**24))

    def since(self, start: int) -> bytes:
        return self.data[start : self.at]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def read_identity(stream: Bytes, version: int) -> tuple[Header, bytes]:
    """The header's fields, and their bytes."""
    start = stream.at
    kinds = stream.integer(1)
    if version == 1:
        mode, sample_format, channels, more = kinds // 64, kinds // 8 % 8, kinds % 8, 0
    else:
        mode, sample_format = divmod(kinds, 16)
        channels, more = divmod(stream.varint(0, 127), 2)
    is_known = mode < len(MODES) and sample_format < len(SAMPLE_FORMATS)
    rate = stream.varint(0, 768_000)
    rate = RATES[rate] if version > 1 and rate < len(RATES) else rate
    require(rate >= 1000, "field out of range")
    fields: Header = {
        "version": version,
        "is_known": is_known,
        "mode": MODES[mode] if is_known else None,
        "sample_format": SAMPLE_FORMATS[sample_format] if is_known else None,
        "channels": channels + 1,
        "rate": rate,
        "block_length": stream.varint(1, min(2**20, 2**23 // (channels + 1))),
        "variant": stream.varint(0, 2**24 - 1),
        "model_hash": stream.take(6),
        "trim": 0,
        "law": None,
        "second_model_hash": None,
        "old_blocks": range(0),
        "muted": ((), False),
        "lost": ((), False),
        "is_end_lost": False,
    }
    extras = Bytes(stream.take(stream.varint(0, 127)) if more else b"")
    while extras.at < len(extras.data):
        number, value = extras.varint(0, 2**32), extras.string()
        fields["is_known"] &= number in (1, 3, 5) or number % 2 == 0
        if number == 1:
            fields["trim"] = Bytes(value).varint(0, 2**21)
        elif number == 2:
            fields["law"] = {b"\0": "ulaw", b"\1": "alaw"}.get(value)
        elif number == 3:
            fields["second_model_hash"] = Bytes(value).take(6)
        elif number == 5:
            ends = Bytes(value)
            fields["old_blocks"] = range(ends.varint(0, 2**32), ends.varint(0, 2**32))
        elif number in (4, 6):
            with suppress(ValueError):
                fields["muted" if number == 4 else "lost"] = read_mark(Bytes(value))
        elif number == 8:
            fields["is_end_lost"] = True
    fields["stream_id"] = stream.take(3)
    return fields, stream.since(start)


def read_mark(mark: Bytes) -> tuple[tuple[range, ...], bool]:
    """Its ranges of samples, and whether they also cover untouched audio."""
    is_rough, ranges, stop = mark.integer(1) % 2 == 1, [], 0
    while mark.at < len(mark.data):
        start = stop + mark.varint(0, 2**48)
        stop = start + mark.varint(1, 2**48)
        ranges.append(range(start, stop))
    return tuple(ranges), is_rough


def read_metadata(deflated: bytes) -> Header:
    plain = Bytes(zlib.decompressobj(wbits=-15).decompress(deflated, 2**24))
    mask = plain.varint(0, 2**32 - 1)

    def text() -> str:
        return plain.string().decode(errors="surrogateescape")

    tags = [(text(), text()) for _ in range(plain.varint(0, 4096))]
    chunks = [(plain.take(4), plain.string()) for _ in range(plain.varint(0, 4096))]
    before_pictures = plain.since(0) if mask or tags or chunks else b""
    count = plain.varint(0, 4096) if plain.at < len(plain.data) else 0
    pictures = tuple((plain.integer(1), text(), text(), plain.string()) for _ in range(count))
    without_wrapper = plain.since(0) if pictures else before_pictures
    wrapper = plain.string() if plain.at < len(plain.data) else b""
    fields = {"channel_mask": mask, "tags": dict(tags), "chunks": chunks, "pictures": pictures}
    return fields | {"wrapper": wrapper, "without_wrapper": without_wrapper}


def read_stream(data: bytes) -> tuple[Header, list[Block]]:
    """The header's fields and the blocks. Any damage is a ValueError that says where it is."""
    stream = Bytes(data)
    require(data.startswith(b"FXQ"), "not a flexq stream")
    with damage("in its header"):
        version = stream.take(4)[3]
    require(version in (1, 2), f"the stream is damaged, or of the later format {version}")
    with damage("in its header"):
        header, identity = read_identity(stream, version)
        seed = zlib.crc32(identity)
        metadata_size = stream.varint(0, 2**24 + 2**16)
        require(zlib.crc32(stream.since(0)) % 2**16 == stream.integer(2), "wrong checksum")
    require(header["is_known"], LATER)

    header.update(channel_mask=0, tags={}, chunks=[], pictures=(), wrapper=b"")
    if metadata_size:
        with damage("in its metadata"):
            deflated = stream.take(metadata_size)
            require(zlib.crc32(deflated, seed) == stream.integer(4), "wrong checksum")
            header.update(read_metadata(deflated))

    blocks: list[Block] = []
    crcs: list[bytes] = []
    total = 0
    while True:
        with damage(f"at {max(total - header['trim'], 0) / header['rate']:.2f} s"):
            if not data.startswith(b"\xf9\xb1", stream.at):
                read_end(stream, header, identity, crcs, total)
                return header, blocks
            number, block = read_block(stream, header, seed)
            require(number * header["block_length"] == total, "a block is out of place")
        blocks.append(block)
        crcs.append(stream.since(stream.at - 4))
        total += block[1]


def read_block(stream: Bytes, header: Header, seed: int) -> tuple[int, Block]:
    start, block_length = stream.at, header["block_length"]
    stream.take(2)
    number, short = divmod(stream.varint(0, 2**33 - 1), 2)
    length = stream.varint(1, block_length - 1) if short else block_length
    payload = stream.take(stream.varint(0, 8 * header["channels"] * block_length + 2**16))
    require(zlib.crc32(stream.since(start), seed) == stream.integer(4), "wrong checksum")
    return number, (payload, length)


def read_end(stream: Bytes, header: Header, identity: bytes, crcs: list[bytes], total: int) -> None:
    """Check the index and the end mark, and add the source hash to `header`."""
    version = header["version"]
    if version > 1 and len(crcs) > 1:
        require(stream.take(2) == b"\xf9\xd1", "no sync mark")
        for crc in crcs[1:]:
            require(stream.take(2) == crc[:2], "wrong index entry")
    start = stream.at
    require(stream.take(2) == bytes([0xF9, 0xE0 + version]), "no sync mark")
    require(read_identity(stream, version)[1] == identity, "another stream's end mark")
    length, hashed = divmod(stream.varint(0, 2**49), 1 if version == 1 else 2)
    require(length == total >= header["trim"], "wrong total length")
    size = 4 if version == 1 else 2
    checksum = zlib.crc32(b"".join(crcs)) % 256**size
    require(stream.integer(size) == checksum, "wrong stream checksum")
    header["source_hash"] = stream.take(8) if hashed else None
    require(zlib.crc32(stream.since(start)) == stream.integer(4), "wrong checksum of the end mark")
    require(stream.at == len(stream.data), "bytes after the end mark")


@contextmanager
def damage(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"the stream is damaged {place}: {error}") from error
