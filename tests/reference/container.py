"""A plain reader of the container, written from docs/format-container.md. It imports no flexq."""

import zlib

MODES = ["vbr", "cbr", "ce", "cr"]
SAMPLE_FORMATS = ["int16", "int24", "int32", "float32", "float64"]


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        require(self.at <= len(self.data), "cut short")
        return self.data[self.at - size : self.at]

    def integer(self, size):
        return int.from_bytes(self.take(size), "little")

    def varint(self, low, high):
        value = 0
        for place in range(7):
            byte = self.integer(1)
            value += byte % 128 * 128**place
            if byte < 128:
                require(low <= value <= high, "field out of range")
                return value
        raise ValueError("varint too long")

    def string(self):
        return self.take(self.varint(0, 2**24))

    def since(self, start):
        return self.data[start : self.at]


def require(condition, problem):
    if not condition:
        raise ValueError(problem)


def read_identity(stream):
    """The header's fields, and their bytes."""
    start = stream.at
    kinds = stream.integer(1)
    require(kinds // 8 % 8 <= 4, "unknown sample format")
    fields = {
        "mode": MODES[kinds // 64],
        "sample_format": SAMPLE_FORMATS[kinds // 8 % 8],
        "channels": kinds % 8 + 1,
        "rate": stream.varint(1000, 384_000),
        "block_length": stream.varint(1, 2**20),
        "variant": stream.varint(0, 2**24 - 1),
        "model_hash": stream.take(6),
        "stream_id": stream.take(3),
    }
    return fields, stream.since(start)


def read_metadata(deflated):
    plain = Bytes(zlib.decompress(deflated, wbits=-15))
    mask = plain.varint(0, 2**32 - 1)
    tags = [
        (plain.string().decode(), plain.string().decode()) for _ in range(plain.varint(0, 4096))
    ]
    chunks = [(plain.take(4), plain.string()) for _ in range(plain.varint(0, 4096))]
    return {"channel_mask": mask, "tags": dict(tags), "chunks": chunks}


def read_stream(data):
    """A dict of the header's fields, and a list of (payload, length). ValueError if damaged."""
    stream = Bytes(data)
    require(stream.take(4) == b"FXQ\x01", "not a stream of format 1")
    header, identity = read_identity(stream)
    seed = zlib.crc32(identity)
    metadata_size = stream.varint(0, 2**24 + 2**16)
    require(zlib.crc32(stream.since(0)) % 2**16 == stream.integer(2), "damaged opening")

    header.update(channel_mask=0, tags={}, chunks=[])
    if metadata_size:
        deflated = stream.take(metadata_size)
        require(zlib.crc32(deflated, seed) == stream.integer(4), "damaged metadata")
        header.update(read_metadata(deflated))

    blocks, crcs, total = [], b"", 0
    block_length = header["block_length"]
    while True:
        start = stream.at
        sync = stream.take(2)
        if sync != b"\xf9\xb1":
            break
        number, short = divmod(stream.varint(0, 2**33 - 1), 2)
        length = stream.varint(1, block_length - 1) if short else block_length
        payload = stream.take(stream.varint(0, 8 * header["channels"] * block_length + 2**16))
        require(zlib.crc32(stream.since(start), seed) == stream.integer(4), "damaged block")
        require(number * block_length == total, "block out of place")
        blocks.append((payload, length))
        crcs += stream.since(stream.at - 4)
        total += length

    require(sync == b"\xf9\xe1", "no sync mark")
    require(read_identity(stream)[1] == identity, "another stream's end mark")
    require(stream.varint(0, 2**48) == total, "wrong total length")
    require(stream.integer(4) == zlib.crc32(crcs), "wrong stream checksum")
    require(zlib.crc32(stream.since(start)) == stream.integer(4), "damaged end mark")
    require(stream.at == len(data), "bytes after the end mark")
    return header, blocks
