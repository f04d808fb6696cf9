"""The stored streams of `lossless` and `band` decode as their pages say."""

import hashlib
import json

import archive_streams
import numpy as np

import flexq
from reference import lossless
from reference.container import read_stream
from reference.decoder import decode_archive

DIGESTS = json.loads(archive_streams.MANIFEST.read_text())
TOOLS = {"stored", "alone", "partner", "copy", "repeats", "constant", "plain", "gain", "truncation"}
TOOLS |= {"multiples", "low bits", "whole floats", "dropped", "list", "tilts", "differences"}
TOOLS |= {"escape", "exact", "frames"}


def stream(name):
    return (archive_streams.FOLDER / f"{name}.fxq").read_bytes()


def test_every_source_has_a_stream():
    assert DIGESTS.keys() == archive_streams.sources().keys()


def test_the_reference_decoder_agrees_on_every_tool():
    tools = set()
    for name, digest in DIGESTS.items():
        samples = decode_archive(*read_stream(stream(name)), tools)
        expected = flexq.decode(stream(name))[0].reshape(samples.shape)
        if digest is None:
            assert np.abs(samples - expected).max() <= 2**-22, name
        else:
            assert samples.astype(expected.dtype).tobytes() == expected.tobytes(), name
    assert tools == TOOLS


def test_the_reference_decoder_restores_a_file():
    header, blocks = read_stream(stream("doubles"))
    samples = decode_archive(header, blocks, set())
    length, head, tail = lossless.unwrap(header, "float64")
    assert length == len(samples)
    assert hashlib.sha256(head + samples.tobytes() + tail).hexdigest() == DIGESTS["doubles"]
