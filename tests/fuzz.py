"""Gives forged streams, models and packets to every reader, so that the damage reaches the kernels.

    NUMBA_BOUNDSCHECK=1 python tests/fuzz.py TRIALS [TARGET...]

A target is a mode, "metadata" or "packets". Each trial must give audio or a FlexqError, under a cap
on memory and on time. Only a lossless stream may hold samples that are not finite.
"""

import io
import random
import resource
import signal
import sys
from collections import Counter
from dataclasses import replace
from functools import cache, partial

import forgery
import numpy as np
import renew
import stored_streams

import flexq
from flexq.bitstream.header import MODES, pack_settings
from flexq.bitstream.reader import StreamReader
from flexq.codec.model.choice import built_in_by_hash
from flexq.codec.packets import MARK
from flexq.files import tagging
from flexq.files.convert import decode_file
from flexq.files.cutting import cut_file

MEMORY = 3 << 30
CPU_SECONDS = 60  # a trial may have to compile
NAMES = sorted(stored_streams.all_symbols())
ENCODES = {
    "vbr": [{}, {"bitrate": 40}, {"snr": 20}],
    "ce": [{"mode": "ce"}, {"mode": "ce", "snr": 20}],
    "lossless": [{"lossless": True}],
    "band": [{"band_snr": 20}],
}


def parsed(data):
    reader = StreamReader()
    blocks = reader.push(data)
    return reader.finish(), blocks


@cache
def seeds(mode):
    """The stored streams of a mode, which have every model and tool, and some that are coded here.

    Those put the encoder under the bounds checks too.
    """
    paths = [stored_streams.VECTORS / name for name in NAMES if name.endswith(".fxq")]
    streams = [path.read_bytes() for path in paths if path.parent != stored_streams.VECTORS]
    for options in ENCODES.get(mode, [{"mode": mode}]):
        for rate, seconds, channels in (16000, 2.1, 1), (48000, 0.15, 2):
            samples = np.rint(32768 * renew.voice(rate, seconds, channels)).astype(np.int16)
            streams.append(flexq.encode(samples, rate, **options))
    return [
        (header, blocks)
        for header, blocks in map(parsed, streams)
        if header.mode == mode and header.version > 1
    ]


def part_of(header):
    """The part of a model that a stream uses."""
    if header.mode == "vbr":
        return "ear" if header.snr is None else "waveform"
    return "packet" if header.mode == "cbr" else "dictionary"


def try_stream(rng, mode):
    """Most have only the last block of their seed, which is short."""
    header, blocks = rng.choice(seeds(mode))
    if rng.random() < 0.9:
        header, blocks = replace(header, trim=0, old_blocks=range(0)), blocks[-1:]
    payloads, model = [block.payload for block in blocks], built_in_by_hash(header.model_hash)
    kind = rng.choice(["payload", "payload", "header"] + ["model"] * 2 * bool(model))
    if kind == "payload":
        payloads = [forgery.forge_bytes(rng, payload) for payload in payloads]
    elif kind == "model":
        model = forgery.forge_model(rng, model, part_of(header))
        header = replace(header, model_hash=model.hash)
    settings = pack_settings(header)
    if kind == "header":
        (header, settings), model = forgery.forge_header(rng, header), None
    last = min(rng.choice([1, 5000, *[blocks[-1].length] * 4]), header.block_length)
    lengths = [header.block_length] * (len(blocks) - 1) + [last]
    data = forgery.sealed_stream(header, settings, b"", payloads, lengths)

    options = {"model": model, "max_samples": 1 << 22}
    part = {"start": rng.choice([0, 0.001, last / header.rate / 2]), "duration": 0.05}
    way = rng.choice(["whole", "whole", "salvage", "range", "cut"])
    if way == "cut":
        cut_file(io.BytesIO(data), output := io.BytesIO(), options | part)
        data = output.getvalue()
    options |= {"salvage": {"salvage": True}, "range": part}.get(way, {})
    samples, _ = flexq.read(data, **options)
    assert np.isfinite(samples).all() or flexq.info(data).mode == "lossless"


def try_metadata(rng):
    """Everything that looks into a stream's metadata: `info`, `tag`, `cut` and each output."""
    header, (*_, block) = rng.choice(seeds("lossless"))
    header = replace(header, trim=0)
    metadata = forgery.forge_metadata(rng, header, block.length)
    data = forgery.sealed_stream(
        header, pack_settings(header), metadata, [block.payload], [block.length]
    )
    flexq.info(data)
    with flexq.open(data) as file:
        tagging.changed(file.metadata, {"title": "New"})
    format = rng.choice(["wav", "wav", "flac", "m4a"])
    convert = rng.choice([decode_file, decode_file, cut_file])
    options = rng.choice([{}, {"start": 0.002}]) | (
        {} if convert is cut_file else {"format": format}
    )
    convert(io.BytesIO(data), io.BytesIO(), options)


def try_packets(rng):
    """No packet is an error, and none gives a sample past full scale."""
    options, packets = stored_streams.live(rng.choice([n for n in NAMES if n.endswith(".json")]))
    receiver, size = flexq.PacketDecoder(**options), len(packets[0])
    for packet in rng.sample(packets, 5):
        forged = forgery.forge_bytes(rng, packet)
        packet = rng.choice([packet, forgery.nudged(rng, packet), forged, MARK + forged])
        try:
            samples = receiver.push(rng.choice([packet.ljust(size, b"\0")[:size]] * 4 + [None]))
        except flexq.FlexqError as error:
            raise AssertionError("a packet of the right size was refused") from error
        assert np.abs(samples).max(initial=0) <= 1
    assert np.abs(receiver.finish()).max() <= 1


TARGETS = {mode: partial(try_stream, mode=mode) for mode in MODES}
TARGETS |= {"metadata": try_metadata, "packets": try_packets}


def run(target, trials):
    counts = Counter()
    if target in MODES:
        seeds(target)  # which compiles for longer than a trial may take
    for trial in range(trials):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
        try:
            TARGETS[target](random.Random(f"{target} {trial}"))
            counts["decoded"] += 1
        except flexq.FlexqError as error:
            counts[type(error).__name__] += 1
        except Exception as error:
            error.add_note(f"in trial {trial} of {target}")
            raise
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(target, dict(counts), flush=True)
    assert counts["decoded"] > trials / 5, "too few forgeries reached the kernels"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    for name in sys.argv[2:] or TARGETS:
        run(name, int(sys.argv[1]))
