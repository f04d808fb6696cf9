"""Builders of the audio files that tools and recorders really write."""

import io
import os
import struct
import threading
from contextlib import contextmanager, suppress

import av
import numpy as np
import soundfile

from flexq.files.audio.reader import AudioReader

_TIME = np.arange(4001) / 16000
CHIRP = np.round(32768 * 0.4 * np.sin(2 * np.pi * (200 * _TIME + 6000 * _TIME**2))).astype("<i2")
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 64000)
IMAGE = b"\x89PNG\r\n\x1a\n" + np.random.default_rng(1).bytes(3000)


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def wav(
    data=CHIRP.tobytes(),  # noqa: B008
    *,
    coding=1,
    channels=1,
    bits=16,
    rate=16000,
    align=None,
    extra=b"",
    mask=None,
    before=b"",
    after=b"",
    size=None,
    riff_size=None,
    signature=b"RIFF",
):
    """A WAV file. `align`, `size` and `riff_size` replace the true sizes."""
    frame = channels * ((bits + 7) // 8)
    layout = (channels, rate, rate * frame, frame if align is None else align, bits)
    fields = struct.pack("<HHIIHH", coding if mask is None else 0xFFFE, *layout)
    fields += extra
    if mask is not None:
        fields += struct.pack("<HHIH", 22, bits, mask, coding)
        fields += bytes.fromhex("000000001000800000aa00389b71")
    samples = chunk(b"data", data) if size is None else b"data" + struct.pack("<I", size) + data
    head = (
        before + chunk(b"fmt ", fields) if signature == b"RF64" else chunk(b"fmt ", fields) + before
    )
    body = b"WAVE" + head + samples + after
    return signature + struct.pack("<I", len(body) if riff_size is None else riff_size) + body


def rf64(size, data_size=2**32 - 1):
    sizes = chunk(b"ds64", struct.pack("<QQQI", size and size + 72, size, size // 2, 0))
    return wav(signature=b"RF64", before=sizes, size=data_size, riff_size=2**32 - 1)


def written(format, subtype=None, samples=CHIRP, rate=16000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()


def sphere(count=CHIRP.size, channels=1, more="", data=CHIRP.tobytes()):  # noqa: B008
    """As in TIMIT, without a sample_coding field."""
    fields = f"channel_count -i {channels}\nsample_count -i {count}\nsample_rate -i 16000\n"
    fields += f"sample_n_bytes -i 2\nsample_byte_format -s2 01\n{more}end_head\n"
    return f"NIST_1A\n   1024\n{fields}".encode().ljust(1024) + data


def shorten(samples):
    """Version 2 of Shorten, for 16-bit mono, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + f"{value:0{bits}b}"[len(f"{value:0{bits}b}") - bits :]

    def long(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    bits = "".join(map(long, [5, 1, 256, 0, 0, 0]))  # type, channels, block, order, means, skip
    header = wav(b"")
    bits += rice(9, 2) + rice(len(header), 5) + "".join(rice(byte, 8) for byte in header)
    for block in samples.reshape(-1, 256).tolist():
        bits += rice(0, 2) + rice(12, 3)
        bits += "".join(rice(2 * value if value >= 0 else ~(2 * value), 13) for value in block)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8)


def flac_stating(frames, data=None):
    data = data or written("FLAC")
    return data[:22] + frames.to_bytes(4) + data[26:]


def flac_of_20_bits():
    """Sixteen samples of 0x12345, in one frame that has a constant."""

    def crc(data, polynomial, bits):
        value = int.from_bytes(data) << bits
        while value.bit_length() > bits:
            value ^= polynomial << value.bit_length() - bits - 1
        return data + value.to_bytes(bits // 8)

    frame = crc(crc(b"\xff\xf8\x65\x0a\0\x0f", 0x107, 8) + b"\0\x12\x34\x50", 0x18005, 16)
    info = struct.pack(">HH6xQ16x", 16, 16, 16000 << 44 | 19 << 36 | 16)
    return b"fLaC\x80\0\0\x22" + info + frame


def muxed(
    format, codec, samples=NOISE, rate=16000, *, tags=(), options=(), coder=(), layout=None,
    tracks=1, video=False, delay=lambda packet: 0, kept=lambda number: True,
):  # fmt: skip
    """What FFmpeg writes. `delay` gives the seconds by which to move each packet.

    Only the packets whose numbers are `kept` arrive.
    """
    file, samples = io.BytesIO(), np.float32(samples).reshape(len(samples), -1)
    layout = layout or f"{samples.shape[1]}c"
    kind = {"format": "s16p"} if codec == "wavpack" else {}
    with av.open(file, "w", format, dict(options)) as container:
        container.metadata.update(tags)
        streams = [
            container.add_stream(codec, rate, dict(coder), layout=layout, **kind)
            for _ in range(tracks)
        ]
        if video:
            film = container.add_stream("mpeg4", 1, width=16, height=16)
            container.mux(film.encode(av.VideoFrame(16, 16, "yuv420p")) + film.encode())
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            for number, packet in enumerate(stream.encode(frame) + stream.encode()):
                if seconds := delay(packet):
                    packet.pts = packet.dts = packet.pts + round(seconds / packet.time_base)
                if kept(number):
                    container.mux(packet)
    return file.getvalue()


def ogg_pages(data):
    return [b"OggS" + page for page in data.split(b"OggS")[1:]]


def id3(version=3, flags=0, **frames):
    """A tag of frames that are shorter than 128 bytes in version 4."""
    width, gap = (3, b"") if version == 2 else (4, b"\0\0")
    data = b"".join(
        name.encode() + len(body).to_bytes(width) + gap + body for name, body in frames.items()
    )
    data = data.replace(b"\xff", b"\xff\0") if flags & 0x80 else data
    size = bytes(len(data) >> shift & 0x7F for shift in (21, 14, 7, 0))
    return b"ID3" + bytes([version, 0, flags]) + size + data


def tones(channels, rate=16000, frames=4000):
    """Channel k, from 1, has 310 k Hz."""
    return 0.3 * np.sin(
        2 * np.pi * 310 / rate * np.outer(np.arange(frames), range(1, channels + 1))
    )


def tone_numbers(samples, rate):
    """The k of each channel's tone, or 0 where that has gone."""
    peaks = np.abs(np.fft.rfft(samples, axis=0)).argmax(axis=0) * rate / len(samples)
    return (np.round(peaks / 310) * (samples.std(axis=0) > 0.15)).tolist()


def read(source, salvage=False):
    """The samples of a path or file, and its reader."""
    with AudioReader(source, salvage) as audio:
        return np.concatenate([np.zeros((0, audio.channels), "f4"), *audio.blocks()]), audio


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
