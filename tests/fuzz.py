"""Forges streams and models with right checksums, so that the damage reaches the kernels.

    NUMBA_BOUNDSCHECK=1 python tests/fuzz.py MODE TRIALS

Each must give audio or a FlexqError, under a cap on memory and on time. Only a lossless stream may
hold samples that are not finite.
"""

import io
import random
import resource
import signal
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import flexq
from flexq.bitstream.header import MODEL_MODES, MODES, SAMPLE_FORMATS
from flexq.bitstream.reader import StreamReader
from flexq.bitstream.writer import StreamWriter
from flexq.codec.model.choice import built_in_by_hash

MEMORY = 3 << 30
CPU_SECONDS = 60  # a trial may have to compile
HEADER_VALUES = {
    "mode": MODES,
    "sample_format": SAMPLE_FORMATS,
    "rate": [1000, 8000, 44100, 768_000],
    "channels": [1, 2, 3, 8, 64],
    "trim": [1, 5000, 2**21],
    "block_length": [1, 128, 5120, 32001, 2**20],
    "variant": [0, 1, 2, 3, 8, 40, 333, 4096, 2**24 - 8, 2**24 - 1],
}


def forge_payload(rng, payload):
    data = bytearray(payload)
    for _ in range(rng.choice([1, 3, 30])):
        data[rng.randrange(min(rng.choice([8, 24, len(data)]), len(data)))] = rng.randrange(256)
    at = rng.randrange(len(data))
    tails = [data[at:], data[at:], b"", *(bytes([byte]) * (len(data) - at) for byte in (0, 255))]
    return rng.choice([bytes(data[:at] + rng.choice(tails)), rng.randbytes(len(data))])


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


def forge(rng, header, blocks):
    """A stream, and the model to decode it with."""
    model = built_in_by_hash(header.model_hash)
    payloads = [block.payload for block in blocks]
    kind = rng.choice(["payload", "payload", "header"] + ["model"] * 2 * bool(model))
    if kind == "payload":
        payloads = [forge_payload(rng, payload) for payload in payloads]
    elif kind == "header":
        name = rng.choice(list(HEADER_VALUES))
        header = replace(header, **{name: rng.choice(HEADER_VALUES[name])})
    else:
        arrays = {name: array for name, array in sorted(model.arrays.items()) if "." in name}
        name = rng.choice(list(arrays))
        model = flexq.Model.from_arrays(model.rate, arrays | {name: forge_array(rng, arrays[name])})
    writer = StreamWriter(replace(header, model_hash=model.hash) if model else header)
    lengths = [header.block_length] * (len(blocks) - 1)
    lengths.append(min(rng.choice([1, blocks[-1].length, 5000]), header.block_length))
    return writer.start(payloads) + b"".join(
        map(writer.block, payloads, lengths)
    ) + writer.end(), model


def archive_cases(mode, speech):
    """Short clips that between them reach every tool of the lossless coder."""
    options = {"lossless": True} if mode == "lossless" else {"band_snr": 20}
    clip = np.concatenate([speech[8000:11000], np.zeros(200)])
    whole = np.rint(clip * 32768)
    cases = [
        np.column_stack([whole, np.rint(whole * 0.3), whole]).astype(np.int16),
        np.rint(np.rint(whole / 16) * 3.7).astype(np.int16),
        (np.sign(clip) * np.rint(np.abs(clip) ** 0.5 * 40) ** 2).astype(np.int16),
        (np.sin(np.arange(3000) / 99) * 2**30).astype(np.int32),
        (clip * 0.77).astype(np.float32),
        np.tanh(clip),
    ]
    return [(samples, 1000, options) for samples in cases]


def seeds(mode):
    """The header and blocks of some honest streams."""
    speech, _ = soundfile.read(Path(__file__).parent.parent / "samples/short.flac", frames=36000)
    stereo = np.column_stack([speech, speech[::-1]])[8000:16000]
    variable = [{"snr": 20}] if mode in ("vbr", "ce") else []
    cases = [(speech, 16000, options) for options in [{}, {"bitrate": 16}, *variable]]
    cases = [(*case[:2], {**case[2], "mode": mode}) for case in [*cases, (stereo, 48000, {})]]
    for samples, rate, options in cases if mode in MODEL_MODES else archive_cases(mode, speech):
        reader = StreamReader()
        blocks = reader.push(flexq.encode(samples, rate, **options))
        yield reader.finish(), blocks


def main(mode, trials):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    streams, counts = list(seeds(mode)), Counter()
    for trial in range(trials):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
        rng = random.Random(f"{mode} {trial}")
        try:
            data, model = forge(rng, *rng.choice(streams))
            samples, _ = flexq.read(io.BytesIO(data), model=model, salvage=trial % 2 == 1)
            assert np.isfinite(samples).all() or flexq.info(io.BytesIO(data)).mode == "lossless"
            counts["decoded"] += 1
        except flexq.FlexqError as error:
            counts[type(error).__name__] += 1
        except Exception as error:
            error.add_note(f"in trial {trial} of {mode}")
            raise
    print(mode, dict(counts))
    assert counts["decoded"] > trials / 5, "too few forgeries reached the kernels"


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
