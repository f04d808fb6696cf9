"""Decode the streams in tests/vectors, and exit with an error unless all is as it was released.

It needs only flexq, so it can check an installed wheel. `--add` codes a stream for each built-in
model and mode that has none yet. Never replace one: they stand for the files that users keep.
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
import soxr

import flexq
from flexq.codec.learned import context
from flexq.codec.model.table import BUILT_IN, FOLDER
from flexq.codec.modes.ear import Ear
from flexq.quantization.entropy import EntropyCoder
from flexq.quantization.resolution import ResolutionCoder

VECTORS = Path(__file__).parent / "vectors"
MANIFEST = VECTORS / "manifest.json"


def jobs(model):
    """The options of each stream that a built-in model must have, by the stream's name."""
    (modes,) = (row.modes for row in BUILT_IN if row.name == model)
    if modes == ("ce",):
        return {model: {"mode": "ce", "snr": 25}}
    if modes == ("cr",):
        return {model: {"mode": "cr"}}
    options = {"default": {}, "rate": {"bitrate": 12}, "snr": {"snr": 30}, "cbr": {"mode": "cbr"}}
    return {f"{model}-{name}": value for name, value in options.items()}


@contextmanager
def watching(owner, name, integers, digest):
    """Hash the integers in each result of a parsing function."""
    real = getattr(owner, name)

    def spy(*arguments):
        result = real(*arguments)
        digest.update(np.asarray(integers(result), "<i8").tobytes())
        return result

    with mock.patch.object(owner, name, spy):
        yield


def decode(name):
    """A stream's audio in 16-bit steps, and a hash of the symbols that it parsed to."""
    digest = hashlib.sha256()
    with (
        watching(context, "code", lambda values: values, digest),
        watching(Ear, "read_grid", lambda grid: [grid.levels, grid.steps], digest),
        watching(EntropyCoder, "read", lambda result: result.indices, digest),
        watching(ResolutionCoder, "read", lambda records: records, digest),
    ):
        samples, _ = flexq.read(VECTORS / f"{name}.fxq")
    return np.rint(samples * 32768), digest.hexdigest()


def built_in_hashes():
    return {p.stem: hashlib.sha256(p.read_bytes()).hexdigest() for p in FOLDER.glob("*.fxm")}


def faults():
    yield from archive_streams.faults()
    manifest, models = json.loads(MANIFEST.read_text()), built_in_hashes()
    for model in manifest["models"].keys() | models.keys():
        if manifest["models"].get(model) != models.get(model):
            yield f"the built-in model {model} has changed, has left, or has no stored streams"
        for name in jobs(model):
            samples, symbols = decode(name)
            expected, _ = soundfile.read(VECTORS / f"{name}.flac", dtype="int16")
            if symbols != manifest["symbols"][name]:
                yield f"{name} parses to other symbols"
            if samples.shape != expected.shape or np.abs(samples - expected).max() > 1:
                yield f"{name} decodes to other audio"
            if not np.array_equal(
                *(flexq.read(VECTORS / f"{name}.fxq", jobs=n)[0] for n in (1, 3))
            ):
                yield f"{name} depends on the number of threads"


def add():
    manifest = {"models": {}, "symbols": {}}
    if MANIFEST.exists():
        manifest = json.loads(MANIFEST.read_text())
    voice, voice_rate = soundfile.read(VECTORS.parent.parent / "samples" / "cards.flac")
    for model, digest in sorted(built_in_hashes().items()):
        manifest["models"].setdefault(model, digest)
        path = FOLDER / f"{model}.fxm"
        # Two blocks at the lowest rate, and a stereo moment at the highest.
        rate, seconds = {8000: (8000, 2.1), 16000: (16000, 0.7), 48000: (44100, 0.15)}[
            flexq.Model.load(path).rate
        ]
        clip = 0.8 * soxr.resample(voice[8000:], voice_rate, rate)[: int(seconds * rate)]
        if rate > 16000:
            clip = np.stack([clip, 0.4 * clip + 0.2 * np.roll(clip, 300) + 0.1], axis=1)
            clip[3000] = 0.7
        for name, options in jobs(model).items():
            if name not in manifest["symbols"]:
                data = flexq.encode(clip, rate, model=path, sample_format="int16", **options)
                (VECTORS / f"{name}.fxq").write_bytes(data)
                samples, manifest["symbols"][name] = decode(name)
                soundfile.write(VECTORS / f"{name}.flac", samples.astype(np.int16), rate)
    MANIFEST.write_text(json.dumps(manifest, indent=1) + "\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["--add"]:
        add()
    sys.exit("\n".join(faults()) or None)
