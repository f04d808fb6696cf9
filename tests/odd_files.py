"""Builders of the audio files that tools and recorders really write."""

import io
import os
import struct
import threading
from contextlib import contextmanager, suppress

import numpy as np
import soundfile

_TIME = np.arange(4001) / 16000
CHIRP = np.round(32768 * 0.4 * np.sin(2 * np.pi * (200 * _TIME + 6000 * _TIME**2))).astype("<i2")


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def wav(
    data=CHIRP.tobytes(),  # noqa: B008
    *,
    coding=1,
    channels=1,
    bits=16,
    mask=None,
    before=b"",
    after=b"",
    size=None,
    riff_size=None,
    signature=b"RIFF",
):
    """A 16 kHz WAV file. `size` and `riff_size` replace the true sizes."""
    frame = channels * ((bits + 7) // 8)
    layout = (channels, 16000, 16000 * frame, frame, bits)
    fields = struct.pack("<HHIIHH", coding if mask is None else 0xFFFE, *layout)
    if mask is not None:
        fields += struct.pack("<HHIH", 22, bits, mask, coding)
        fields += bytes.fromhex("000000001000800000aa00389b71")
    samples = chunk(b"data", data) if size is None else b"data" + struct.pack("<I", size) + data
    head = (
        before + chunk(b"fmt ", fields) if signature == b"RF64" else chunk(b"fmt ", fields) + before
    )
    body = b"WAVE" + head + samples + after
    return signature + struct.pack("<I", len(body) if riff_size is None else riff_size) + body


def rf64(size):
    sizes = chunk(b"ds64", struct.pack("<QQQI", size and size + 72, size, size // 2, 0))
    return wav(signature=b"RF64", before=sizes, size=2**32 - 1, riff_size=2**32 - 1)


def written(format, subtype=None, samples=CHIRP, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, subtype, format=format, **options)
    return file.getvalue()


def sphere(count=CHIRP.size):
    """As in TIMIT, without a sample_coding field."""
    fields = f"channel_count -i 1\nsample_count -i {count}\nsample_rate -i 16000\n"
    fields += "sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    return f"NIST_1A\n   1024\n{fields}".encode().ljust(1024) + CHIRP.tobytes()


def flac_of_unknown_length():
    data = bytearray(written("FLAC"))
    data[22:42] = bytes(20)  # the sample count and the MD5 sum
    return bytes(data)


@contextmanager
def pipe(data):
    """`data` behind a real pipe, which cannot seek."""

    def feed():
        with suppress(BrokenPipeError), os.fdopen(writing, "wb") as file:
            file.write(data)

    reading, writing = os.pipe()
    thread = threading.Thread(target=feed)
    thread.start()
    with os.fdopen(reading, "rb") as file:
        yield file
    thread.join()
