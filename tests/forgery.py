"""Streams, models and metadata that no encoder writes, and whose checksums are all right."""

import zlib
from dataclasses import replace

import numpy as np
from odd_files import chunk, id3, wav

import flexq
from flexq.bitstream import records
from flexq.bitstream.header import MODES, SAMPLE_FORMATS, pack_settings
from flexq.bitstream.metadata import Picture, plain_metadata
from flexq.codec.model.table import BUILT_IN
from flexq.files.audio import wrapper

HASHES = [bytes.fromhex(row.hash) for row in BUILT_IN]
HEADER_VALUES = {
    "mode": MODES,
    "sample_format": SAMPLE_FORMATS,
    "rate": [1000, 8000, 44100, 768_000],
    "channels": [1, 2, 3, 8, 64],
    "trim": [1, 100, 5000, 2**21],
    "block_length": [1, 128, 5120, 32001, 2**20],
    "variant": [0, 1, 2, 3, 8, 40, 128, 333, 4096, 2**24 - 8, 2**24 - 1],
    "model_hash": [*HASHES, bytes(6)],
    "second_model_hash": [*HASHES, None, b"absent"],
    "old_blocks": [range(1), range(1, 2), range(9, 3), range(2**32)],
    "law": ["ulaw", "alaw"],
}
CHUNKS = (
    (b"bext", bytes(320) + b"2023-12-3123:59:58" + b"\xff" * 8 + bytes(256)),
    (b"guan", b"TE: 10\nTimestamp: 9999-12-31T23:59:59.9+02:00\nLength: 5.3\n"),
    (b"iXML", b"<BWF_TIME_REFERENCE_LOW>9</><BWF_TIME_REFERENCE_HIGH>0</><SYNC_POINT_LIST>"),
    (b"id3 ", id3(TIT2=b"\1\xff\xfeA\0", APIC=b"\0image/png\0\3\0data", COMM=b"\0eng\0text")),
    (b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0")),
)


def forge_bytes(rng, original):
    """Any of the bytes may change, and the first ones most often."""
    data = bytearray(original or b"\0")
    for _ in range(rng.choice([1, 3, 30])):
        data[rng.randrange(min(rng.choice([8, 24, len(data)]), len(data)))] = rng.randrange(256)
    at = rng.randrange(len(data))
    tails = [data[at:], data[at:], b"", *(bytes([byte]) * (len(data) - at) for byte in (0, 255))]
    return rng.choice([bytes(data[:at] + rng.choice(tails)), rng.randbytes(len(data))])


def nudged(rng, original):
    """With one byte changed, so that most fields still parse."""
    at = rng.randrange(len(original))
    value = rng.choice([0, 1, 127, 255, original[at] ^ 1, rng.randrange(256)])
    return original[:at] + bytes([value]) + original[at + 1 :]


def forge_array(rng, array):
    flat = array.ravel().copy()
    limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
    values = [0, 1, 2, limits.min, limits.max, *flat[:1], *flat[-1:]]
    values += [np.nan, np.inf, 1e-30, 1e4] if array.dtype.kind == "f" else [min(limits.max, 4096)]
    for _ in range(rng.choice([1, 1, 100]) if flat.size else 0):
        flat[rng.randrange(flat.size)] = rng.choice(values)
    changed = flat.reshape(array.shape)
    resized = [array[..., :-1], array[:1], array[:0], np.repeat(array, 2, -1)] if array.ndim else []
    return rng.choice([changed] * 6 + resized + [array[None], np.zeros(array.shape, np.uint8)])


def forge_model(rng, model, part):
    """`model` with one array changed: of `part`, or one that all parts share."""
    arrays = {name: array for name, array in model.arrays.items() if array.ndim or "." in name}
    name = rng.choice(sorted(name for name in arrays if name.startswith(part) or "." not in name))
    changed = {name: forge_array(rng, arrays[name]), "generation": model.generation}
    return flexq.Model.from_arrays(model.rate, arrays | changed)


def forge_metadata(rng, header, length):
    """Deflated metadata with every field, and a wrapper whose seal is often right."""
    tags = {"title": "Été", "inam": "x", "a=b": "\0"}
    chunks = tuple((name, rng.choice([text, nudged(rng, text)])) for name, text in CHUNKS)
    metadata = flexq.Metadata(tags, 3, chunks, (Picture(3, "image/png", "", bytes(70)),))
    around = wrapper.Wrapper(rng.choice([length, 1]), wav(b"", before=chunk(*chunks[0])), b"")
    metadata = wrapper.attach(metadata, around, header.rate, header.channels, header.coding)
    metadata = rng.choice([metadata, replace(metadata, wrapper=nudged(rng, metadata.wrapper))])
    plain = plain_metadata(metadata)
    plain = rng.choice([plain, nudged(rng, plain[:40]) + plain[40:], forge_bytes(rng, plain)])
    packed = zlib.compress(plain, 1, -15)
    return rng.choice([packed] * 9 + [nudged(rng, packed)])


def forge_header(rng, header):
    """The bytes of its settings, with a field out of the ordinary or with one byte changed."""
    name = rng.choice(list(HEADER_VALUES))
    header = replace(header, **{name: rng.choice(HEADER_VALUES[name])})
    return header, rng.choice([pack_settings(header)] * 3 + [nudged(rng, pack_settings(header))])


def sealed_stream(header, settings, metadata, payloads, lengths):
    identity, tally = records.Identity.of(header, settings + b"id!"), records.Tally()
    parts = [records.pack_start(identity, metadata)]
    for number, (payload, length) in enumerate(zip(payloads, lengths, strict=True)):
        parts.append(records.pack_block(identity, number, length, payload))
        tally.add(length, parts[-1][-4:])
    return b"".join([*parts, tally.index(), records.pack_end_mark(tally.end_mark(identity, None))])
