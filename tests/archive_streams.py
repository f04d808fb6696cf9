"""The stored streams of modes `lossless` and `band`, which between them use every tool.

`write` is how they were made. Never run it again, as they stand for the files that users keep.
"""

import hashlib
import io
import json
import struct
from pathlib import Path

import numpy as np
import soundfile

import flexq
from flexq.files.audio.wav_metadata import chunk
from flexq.files.convert import decode_file, encode_file

FOLDER = Path(__file__).parent / "vectors" / "archives"
MANIFEST = FOLDER / "manifest.json"
LOSSLESS = {"lossless": True}


def sources():
    """By name: samples, rate, the subtype of the WAV file that holds them, and the options."""
    voice, _ = soundfile.read(FOLDER.parents[2] / "samples" / "cards.flac")
    long, rng = voice[8000:10500], np.random.default_rng(0)
    short, time = long[:900], np.arange(900)
    paused = np.concatenate([short[:500], np.zeros(100), short[500:800]])
    noise, coarse = rng.uniform(-1, 1, 900), np.rint(long[:2000] / np.abs(long).max() * 150)
    channels = [paused, 0.6 * np.roll(paused, 2) + 1e-3 * noise, paused, 0 * short, noise]
    odd = np.concatenate([np.tanh(short), [np.nan, -np.inf, -0.0, 1e-42]])
    uneven = 2 * np.rint(3 * rng.normal(size=2000)) + (rng.random(2000) < 0.03)
    uneven[1500] = 9999
    gains = [np.rint(coarse * 3.3), np.trunc(coarse * 1.7), uneven]
    return {
        "blocks": (long, 1000, "PCM_16", LOSSLESS),
        "channels": (np.column_stack(channels), 96000, "PCM_24", LOSSLESS),
        "gains": (np.column_stack(gains) / 32768, 44100, "PCM_16", LOSSLESS),
        "wide": (
            np.column_stack([0.9 * np.sin(time / 40), np.tanh(short) + noise / 9]),
            48000,
            "PCM_32",
            LOSSLESS,
        ),
        "floats": (np.column_stack([odd, np.resize(short, 904)]), 16000, "FLOAT", LOSSLESS),
        "doubles": (np.column_stack([short * 0.77, np.tanh(short)]), 16000, "DOUBLE", LOSSLESS),
        "mu-law": (long, 8000, "ULAW", LOSSLESS),
        "a-law": (short, 8000, "ALAW", LOSSLESS),
        "bytes": (short[:-1], 8000, "PCM_U8", LOSSLESS),
        "stored": (noise[:40], 8000, "PCM_16", LOSSLESS),
        "band": (np.column_stack([long, 0 * long]), 1000, "PCM_16", {"band_snr": 10}),
        "band-fine": (voice[8000:12000] + 0.1, 44100, "PCM_24", {"band_snr": 45}),
    }


def as_wav(samples, rate, subtype):
    """A file with a recorder's chunk, but for 16 and 8 bits, which have the plain header."""
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format="WAV")
    extra = b"" if subtype in ("PCM_16", "PCM_U8") else chunk(b"iXML", bytes(range(99)))
    body = file.getvalue()[8:] + extra
    return b"RIFF" + struct.pack("<I", len(body)) + body


def faults():
    """What is no longer as it was when the streams were written."""
    for name, digest in json.loads(MANIFEST.read_text()).items():
        path = FOLDER / f"{name}.fxq"
        if digest is None:
            expected, _ = soundfile.read(path.with_suffix(".flac"))
            samples, _ = flexq.read(path)
            if samples.shape != expected.shape or np.abs(samples - expected).max() > 2**-15:
                yield f"{name} decodes to other audio"
        else:
            decode_file(path, wav := io.BytesIO(), {})
            if hashlib.sha256(wav.getvalue()).hexdigest() != digest:
                yield f"{name} decodes to another file"


def write():
    """The manifest has the SHA-256 of each lossless stream's source file."""
    FOLDER.mkdir(exist_ok=True)
    manifest = {}
    for name, (samples, rate, subtype, options) in sources().items():
        wav, path = as_wav(samples, rate, subtype), FOLDER / f"{name}.fxq"
        encode_file(io.BytesIO(wav), path, options, force=True)
        manifest[name] = hashlib.sha256(wav).hexdigest() if options is LOSSLESS else None
        if options is not LOSSLESS:
            soundfile.write(path.with_suffix(".flac"), flexq.read(path)[0], rate, subtype)
    MANIFEST.write_text(json.dumps(manifest, indent=1) + "\n")
