"""Decode all that tests/vectors holds, and exit with an error unless it is as it was written.

It needs only flexq, so it can check an installed wheel. `tests/renew.py` writes what is missing.
"""

import hashlib
import json
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import archive_streams
import numpy as np
import soundfile

import flexq
from flexq.bitstream import range_coder
from flexq.codec.model.table import FOLDER
from flexq.quantization.resolution import ResolutionCoder

VECTORS = Path(__file__).parent / "vectors"
RELEASED, UNRELEASED = VECTORS / "released.json", VECTORS / "unreleased.json"
STRIDE = 61
"""The .npy file beside a stream has one in so many of its frames, in 16-bit steps."""


def manifest(path):
    """The SHA-256 of each model, and a digest of each stream's symbols by its path."""
    return json.loads(path.read_text())


def all_symbols():
    return manifest(RELEASED)["symbols"] | manifest(UNRELEASED)["symbols"]


def built_in_hashes():
    return {p.stem: hashlib.sha256(p.read_bytes()).hexdigest() for p in FOLDER.glob("*.fxm")}


@contextmanager
def results_of(owner, name):
    """A list that gains each result of a function."""
    real, results = getattr(owner, name), []

    def spy(*arguments):
        results.append(real(*arguments))
        return results[-1]

    with mock.patch.object(owner, name, spy):
        yield results


def live(name):
    """The arguments of both ends, and the packets, that a .json file holds."""
    options = json.loads((VECTORS / name).read_text())
    if "model" in options:
        options["model"] = flexq.Model.built_in(options["model"])
    return options, list(map(bytes.fromhex, options.pop("packets")))


def samples_of(name, jobs=1):
    if name.endswith(".fxq"):
        return flexq.read(VECTORS / name, jobs=jobs)[0]
    options, packets = live(name)
    receiver = flexq.PacketDecoder(**options)
    return np.concatenate([*map(receiver.push, packets), receiver.finish()])


def decode(name):
    """A stream's samples, and a sorted list of tuples that stands for all its symbols.

    These are the offset and range at which each range decoder ends, which any other symbol would
    change, and the digits of each frame of `cr`.
    """
    if name.endswith(".json"):
        flexq.PacketDecoder(**live(name)[0])  # the first of a kind decodes some packets of its own
    with (
        results_of(range_coder, "decoder") as decoders,
        results_of(ResolutionCoder, "read") as digits,
    ):
        samples = samples_of(name)
    rows = [decoder[:2] for decoder in decoders] + [row for frames in digits for row in frames]
    return samples, sorted(tuple(row.tolist()) for row in rows)


def digest(symbols):
    return hashlib.sha256(repr(symbols).encode()).hexdigest()[:16]


def stored_audio(path):
    """What was kept of a stream's audio, in 16-bit steps, and the stride of its frames."""
    if path.with_suffix(".flac").exists():
        return soundfile.read(path.with_suffix(".flac"), dtype="int16")[0], 1
    if path.parent.name == "release-0.1.0" and path.suffix == ".fxq":
        with np.load(path.with_name("audio.npz")) as audio:
            return audio[path.stem], 13
    return np.load(path.with_suffix(".npy")), STRIDE


def faults_of(name, expected_symbols):
    samples, symbols = decode(name)
    if digest(symbols) != expected_symbols:
        yield f"{name} parses to other symbols"
    if not name.startswith("archives/"):  # which `archive_streams` holds to their sources
        expected, stride = stored_audio(VECTORS / name)
        found = np.rint(samples[::stride] * 32768)
        if found.shape != expected.shape or np.abs(found - expected).max() > 1:
            yield f"{name} decodes to other audio"


def faults():
    for path in RELEASED, UNRELEASED:
        for model, _ in manifest(path)["models"].items() - built_in_hashes().items():
            yield f"the built-in model {model} has changed or left since {path.name} was written"
    for name, symbols in all_symbols().items():
        yield from faults_of(name, symbols)
    yield from archive_streams.faults()


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
