"""Stored streams decode the same in other environments, and in the reference decoder."""

import os
import subprocess
import sys

import numpy as np
import pytest
import renew
import stored_streams
from stored_streams import RELEASED, UNRELEASED, VECTORS, manifest

from flexq.bitstream.header import MODES
from flexq.codec.model.table import BUILT_IN
from flexq.codec.packets import MARK
from reference import decoder
from reference.container import read_stream
from reference.range_decoder import RangeDecoder

WITHOUT_CONSTRICTION = (
    "import runpy, sys; sys.modules['constriction'] = None;"
    f"sys.path.insert(0, {str(VECTORS.parent)!r});"
    f"runpy.run_path({stored_streams.__file__!r}, run_name='__main__')"
)
NAMES = list(stored_streams.all_symbols())
STREAMS = [name for name in NAMES if name.endswith(".fxq")]


def test_stored_streams_and_built_in_models_are_as_written():
    assert list(stored_streams.faults()) == []


def test_threads_change_no_sample():
    for name in STREAMS:
        one, three = (stored_streams.samples_of(name, jobs) for jobs in (1, 3))
        assert one.tobytes() == three.tobytes(), name


def test_every_built_in_model_is_listed_with_its_hash():
    files = stored_streams.built_in_hashes()
    assert {row.name: row.hash for row in BUILT_IN} == {name: files[name][:12] for name in files}
    assert manifest(UNRELEASED)["models"] | manifest(RELEASED)["models"] == files


def test_every_mode_and_model_has_a_stream_of_several_blocks():
    assert renew.makers().keys() <= set(NAMES), "tests/renew.py writes what is missing"
    assert {path.relative_to(VECTORS).as_posix() for path in VECTORS.rglob("*.fxq")} == set(STREAMS)
    streams = [read_stream((VECTORS / name).read_bytes()) for name in STREAMS]
    long = [header for header, blocks in streams if header["version"] == 2 and len(blocks) > 2]
    assert {header["mode"] for header in long} == set(MODES)
    found = {(header["model_hash"].hex(), header["mode"]) for header in long}
    assert {(row.hash, mode) for row in BUILT_IN for mode in row.modes} <= found
    for field in "trim", "law", "second_model_hash", "old_blocks", "pictures":
        assert any(header[field] for header in long), field


def test_a_changed_model_a_changed_symbol_or_a_missing_stream_is_noticed(monkeypatch, tmp_path):
    changed = stored_streams.built_in_hashes() | {"speech16": "0"}
    with monkeypatch.context() as patch:
        patch.setattr(stored_streams, "built_in_hashes", lambda: changed)
        assert "speech16 has changed" in next(stored_streams.faults())
    with monkeypatch.context() as patch:
        patch.setattr(stored_streams, "digest", lambda symbols: "")
        assert "other symbols" in next(stored_streams.faults())
    monkeypatch.setattr(stored_streams, "VECTORS", tmp_path)
    with pytest.raises(Exception, match="No such file"):
        next(stored_streams.faults())


def test_stored_streams_decode_with_another_blas():
    """.ci/run also decodes them with the oldest libraries, and without vector instructions."""
    other = {"OPENBLAS_CORETYPE": "Nehalem", "OMP_NUM_THREADS": "3"}
    command = [sys.executable, "-c", WITHOUT_CONSTRICTION]
    result = subprocess.run(command, env=os.environ | other, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@pytest.fixture
def reference_ends(monkeypatch):
    """Gives the offset and range at which each of the reference's range decoders has ended."""
    decoders, start = [], RangeDecoder.__init__

    def noted(self, data):
        start(self, data)
        decoders.append(self)

    monkeypatch.setattr(RangeDecoder, "__init__", noted)
    return lambda: {(decoder.offset, decoder.range) for decoder in decoders}


@pytest.mark.parametrize("name", [n for n in STREAMS if n.startswith(("format-2/", "speech16-"))])
def test_the_reference_reads_the_same_symbols_and_audio_from_the_last_block(name, reference_ends):
    """The reference is slow, so it takes every model in format 2, and one of each mode in 1."""
    header, blocks = read_stream((VECTORS / name).read_bytes())
    models, first = [row.path for row in BUILT_IN], len(blocks) - 1
    found, _ = decoder.decode_blocks(header, blocks, models, first)
    found = found[header["rate"] // 40 * bool(first) :]  # which overlaps the block before
    samples, symbols = stored_streams.decode(name)
    assert np.abs(found - samples[-len(found) :].reshape(found.shape)).max() <= 2**-15
    assert reference_ends() <= set(symbols) and (reference_ends() or header["mode"] == "cr")


@pytest.mark.parametrize("name", [n for n in NAMES if n.endswith("-packets.json")])
def test_the_reference_reads_stored_packets(name, reference_ends):
    options, packets = stored_streams.live(name)
    assert packets[0].startswith(MARK) and not packets[1].startswith(MARK)
    layout = options["mode"], options["rate"], options["channels"], options["model"].arrays
    found = decoder.decode_packets(packets[:6], *layout)[: -options["rate"] // 40]
    samples, symbols = stored_streams.decode(name)
    assert np.abs(found - samples[: len(found)].reshape(found.shape)).max() <= 2**-15
    assert reference_ends() <= set(symbols)
