"""After a change that is meant to alter streams or their sizes: `python tests/renew.py`.

It writes each stream of tests/vectors/format-2 that is missing or no longer decodes as it did, and
measures the compression pins again. It never touches a released stream, as those stand for the
files that users keep. `--release` then marks all streams and built-in models as released.
"""

import io
import json
import sys
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pins
import soundfile
import soxr
import stored_streams
from stored_streams import RELEASED, STRIDE, UNRELEASED, VECTORS, manifest

import flexq
from flexq.bitstream.metadata import Picture
from flexq.bitstream.reader import StreamReader
from flexq.codec.model.table import BUILT_IN
from flexq.files.cutting import cut_file
from flexq.files.muting import mute_file
from flexq.files.repairing import repair_file

SECONDS = 4.1  # two whole blocks, and a last one short enough for the reference decoder
METADATA = flexq.Metadata(
    {"title": "Été"}, 3, ((b"bext", bytes(602)),), (Picture(3, "image/png", "", b"PNG"),)
)


def voice(rate, seconds, channels=1):
    """Speech with a full band and a click, on some DC. Its first second is far quieter."""
    speech, own_rate = soundfile.read(Path(__file__).parents[1] / "samples" / "speech.flac")
    clip = np.resize(soxr.resample(speech[8000:], own_rate, rate), round(seconds * rate))
    clip += 0.03 * np.abs(clip) * np.random.default_rng(0).standard_normal(len(clip))
    clip[: rate * (seconds > 1)] /= 20
    clip[-rate // 25] = 0.9
    return 0.7 * np.column_stack([clip + 0.1, 0.4 * clip + 0.2 * np.roll(clip, 9)][:channels])


def stream(samples, rate, **options):
    return flexq.encode(samples, rate, **{"sample_format": "int16"} | options)


def of_model(name, channels=1, bits=None, **options):
    """`bits` a sample set the bitrate."""
    model = flexq.Model.built_in(name)
    bitrate = bits and bits * model.rate * channels / 1000
    samples = voice(model.rate, SECONDS, channels)
    return stream(samples, model.rate, model=model, bitrate=bitrate, **options)


def packets(name, mode):
    """They start with a constant, so the first one carries a DC."""
    model = flexq.Model.built_in(name)
    rate, channels = model.rate, 1 + (model.rate < 16000)
    options = {"rate": rate, "channels": channels, "mode": mode, "bitrate": 16 + rate / 1000}
    sender = flexq.PacketEncoder(**options, model=model)
    samples = np.vstack([np.full((rate // 20, channels), 0.07), voice(rate, 0.3, channels)])
    sent = [packet.hex() for packet in sender.push(samples) + sender.finish()]
    return (json.dumps(options | {"model": name, "packets": sent}, indent=1) + "\n").encode()


def switching(mode, **options):
    """Speech and then a chord, so that its blocks use both models."""
    rate, time = 22050, np.arange(round(SECONDS * 22050)) / 22050
    chord = sum(np.sin(2 * np.pi * hertz * time) for hertz in (220, 277, 330, 1320)) / 30
    data = stream(np.append(voice(rate, 6), chord), rate, mode=mode, **options)
    assert {block.payload[0] for block in StreamReader().push(data)} == {0, 1}
    return data


def paused():
    """A call with all kinds of metadata, whose last blocks hold only a background."""
    samples = 3e-4 * np.random.default_rng(0).standard_normal((round(8000 * (SECONDS + 4)), 2))
    samples[:24000] += voice(8000, 4, 2)[8000:] - [0.07, 0]
    return stream(samples, 8000, sample_format="ulaw", metadata=METADATA)


def archive(**options):
    samples = np.rint(voice(4000, SECONDS, 2) * 32768).astype(np.int16)
    return stream(samples, 4000, **options)


def cut(data, start, stop):
    cut_file(io.BytesIO(data), part := io.BytesIO(), {"start": start, "duration": stop - start})
    return part.getvalue()


def cut_of(make, start=1.3, stop=4.08):
    return lambda: cut(make(), start, stop)


def muted(make):
    """One range lies inside a block, and the other reaches across a boundary."""
    mute_file(io.BytesIO(make()), quiet := io.BytesIO(), [(1.2, 1.4), (3.8, 4.06)])
    return quiet.getvalue()


def repaired(make):
    """Its second block was damaged, and is now silent."""
    data = make()
    payload = StreamReader().push(data)[1].payload
    repair_file(io.BytesIO(data.replace(payload, payload[::-1])), [], whole := io.BytesIO())
    return whole.getvalue()


def makers():
    """By its path, what makes each stream that the table of built-in models calls for."""
    kinds = {
        "vbr": {"default": {}, "rate": {"channels": 2, "bits": 0.5}, "snr": {"snr": 20.5}},
        "cbr": {"cbr": {"bits": 1}},
        "ce": {"snr": {"channels": 2, "snr": 20}},
        "cr": {"rate": {"bits": 1}},
    }
    made = {}
    for row in BUILT_IN:
        for mode in row.modes:
            for kind, options in kinds[mode].items():
                made[f"{row.name}-{kind}.fxq"] = partial(of_model, row.name, mode=mode, **options)
            if mode in ("cbr", "cr"):
                made[f"{row.name}-packets.json"] = partial(packets, row.name, mode)
    for speech, music in product(BUILT_IN, BUILT_IN):
        is_pair = (speech.content, music.content) == ("speech", "music")
        if is_pair and speech.modes == music.modes and speech.rates == music.rates and music.rates:
            pair = f"{speech.name}-and-{music.name}"
            for mode in speech.modes:
                made[f"{pair}-{mode}.fxq"] = partial(switching, mode, bitrate=16)
            if "vbr" in speech.modes:
                made[f"{pair}-snr.fxq"] = partial(switching, "vbr", snr=20)
                made[f"cut-{pair}.fxq"] = cut_of(made[f"{pair}-vbr.fxq"], 3.3, 8.1)
    made["pause.fxq"] = paused
    made["lossless.fxq"] = partial(archive, lossless=True)
    made["band.fxq"] = partial(archive, band_snr=10)
    for name in "lossless", "band", "speech8-cr-rate", "speech8-ce-snr":
        made[f"cut-{name}.fxq"] = cut_of(made[f"{name}.fxq"])
    for name in "speech16-v2", "music48-v2":
        made[f"{name}-best.fxq"] = partial(of_model, name, channels=2, bits=0.5, effort="best")
    for name in "lossless", "band", "speech16-v2-rate":
        made[f"mute-{name}.fxq"] = partial(muted, made[f"{name}.fxq"])
        made[f"repair-{name}.fxq"] = partial(repaired, made[f"{name}.fxq"])
    for name in "rate", "cbr":
        old = VECTORS / "release-0.1.0" / f"stereo-{name}.fxq"
        made[f"cut-format-1-{name}.fxq"] = cut_of(old.read_bytes)
    return {f"format-2/{name}": make for name, make in made.items()}


def is_as_written(name, symbols):
    with suppress(flexq.FlexqError, OSError):
        return not any(stored_streams.faults_of(name, symbols))
    return False


def renew_streams():
    released, old = manifest(RELEASED), manifest(UNRELEASED)["symbols"]
    wanted = {name: make for name, make in makers().items() if name not in released["symbols"]}
    symbols = {}
    for name in old.keys() - wanted.keys():
        print("removed", name)
        for path in VECTORS / name, (VECTORS / name).with_suffix(".npy"):
            path.unlink(missing_ok=True)
    for name, make in wanted.items():
        symbols[name] = old.get(name)
        if not is_as_written(name, symbols[name]):
            print("wrote", name)
            (VECTORS / name).write_bytes(make())
            samples, parsed = stored_streams.decode(name)
            symbols[name] = stored_streams.digest(parsed)
            audio = np.rint(samples[::STRIDE] * 32768).astype(np.int16)
            np.save((VECTORS / name).with_suffix(".npy"), audio)
    hashes = stored_streams.built_in_hashes()
    models = {name: hashes[name] for name in hashes.keys() - released["models"].keys()}
    save(UNRELEASED, {"models": models, "symbols": symbols})


def release():
    released, new = manifest(RELEASED), manifest(UNRELEASED)
    save(RELEASED, {key: new[key] | released[key] for key in released})
    save(UNRELEASED, {key: {} for key in released})


def save(path, content):
    path.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--release"]):
        sys.exit(__doc__)
    renew_streams()
    save(pins.PINS, {name: pins.measure(name) for name in pins.OPTIONS})
    if faults := "\n".join(stored_streams.faults()):
        sys.exit(faults)
    if sys.argv[1:]:
        release()
