"""Streams for the tests of `flexq.view`, and the WAV files that they must look like."""

import io
import struct
from functools import cache
from pathlib import Path

import numpy as np
import renew

import flexq
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import StreamWriter
from flexq.files.convert import decode_file, encode_file

TEN_HOURS = 36_000


def decoded(stream, **options):
    """What `flexq decode` writes."""
    wav = io.BytesIO()
    decode_file(stream if isinstance(stream, Path) else io.BytesIO(stream), wav, options)
    return wav.getvalue()


@cache
def call(seconds=12, channels=1, **tags):
    return renew.stream(renew.voice(16000, seconds, channels), 16000, metadata=flexq.Metadata(tags))


def damaged(stream):
    """With one byte changed in its seventh second."""
    stored = StoredStream(io.BytesIO(stream))
    found = list(stored.scan(stored.blocks_start, stored.blocks_stop))
    at = found[round(6 * stored.header.rate / stored.header.block_length)].stop - 9
    return stream[:at] + bytes([stream[at] ^ 1]) + stream[at + 1 :]


def wrapped(order="<", bits=24, tag=1):
    """A WAV file with odd chunks before and after its samples, and its lossless stream."""

    def chunk(name, content):
        return name + struct.pack(f"{order}I", len(content)) + content + bytes(len(content) % 2)

    width = bits // 8
    samples = np.random.default_rng(0).bytes(width * 17_001)
    fields = struct.pack(f"{order}HHIIHH", tag, 1, 8000, 8000 * width, width, bits)
    body = b"WAVE" + chunk(b"fmt ", fields) + chunk(b"odds", b"1") + chunk(b"data", samples)
    wav = chunk(b"RIFF" if order == "<" else b"RIFX", body + chunk(b"last", b"words"))
    stream = io.BytesIO()
    encode_file(io.BytesIO(wav), stream, {"lossless": True})
    return wav, stream.getvalue()


def rewritten(stream, payloads, source_hash=None):
    """A stream of whole blocks, which `payloads` makes from those of `stream`."""
    reader = StreamReader()
    own = [block.payload for block in reader.push(stream)]
    writer = StreamWriter(reader.header)
    start, length = writer.start(own), reader.header.block_length
    blocks = [writer.block(payload, length) for payload in payloads(own)]
    return b"".join([start, *blocks, writer.end(source_hash)])


@cache
def ten_hours():
    """48 kHz stereo, whose WAV takes 6.9 GB. It is silent but for the samples that it ends with."""
    ending = np.round(renew.voice(48000, 4, 2) * 32768) / 32768
    short = renew.stream(np.vstack([np.zeros((96000, 2)), ending]), 48000, lossless=True)
    return rewritten(short, lambda own: own[:1] * (TEN_HOURS // 2 - 2) + own[1:]), ending
