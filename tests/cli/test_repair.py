"""`flexq repair`: the very same bytes from damaged copies, and marked silence for what none has."""

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flexq
from flexq.bitstream.stored import StoredStream
from flexq.files.repairing import repair_file

RATE = 16000
VECTORS = Path(__file__).parents[1] / "vectors"
OLD = (VECTORS / "release-0.1.0" / "stereo-default.fxq").read_bytes()
TAGS = flexq.Metadata({"title": "A call", "comment": "about " * 9})


def repair(*copies):
    files = [io.BytesIO(data) for data in copies]
    for number, file in enumerate(files):
        file.name = f"copy {number}"
    outcome = repair_file(files[0], files[1:], repaired := io.BytesIO())
    return repaired.getvalue(), outcome.losses


def stored(data):
    return StoredStream(io.BytesIO(data))


def parts(data):
    """The bytes of the start, of each block, and of the end."""
    blocks = [range(start, stop) for start, stop, _ in stored(data).scan(0, len(data))]
    return [range(blocks[0].start), *blocks, range(blocks[-1].stop, len(data))]


def flipped(data, *places):
    damaged = bytearray(data)
    for at in places:
        damaged[at] ^= 0x10
    return bytes(damaged)


@pytest.fixture(scope="module")
def call(speech):
    samples = np.concatenate([speech, speech])[: 10 * RATE]
    return flexq.encode(samples, RATE, lossless=True, sample_format="int16", metadata=TAGS)


@settings(max_examples=120)
@given(st.booleans(), st.data())
def test_copies_that_are_damaged_in_different_places_give_the_original(call, is_old, draws):
    data = OLD if is_old else call
    copies = [bytearray(data), bytearray(data)]
    for part in reversed(parts(data)):
        if victim := draws.draw(st.sampled_from([None, *copies])):
            at = draws.draw(st.sampled_from(part))
            size = draws.draw(st.integers(1, min(part.stop - at, 500)))
            changed = bytes(byte ^ 0xFF for byte in data[at : at + size])
            victim[at : at + size] = draws.draw(st.sampled_from([changed, bytes(size), b""]))
    assert repair(*map(bytes, copies)) == (data, [])


@pytest.mark.parametrize("is_old", [False, True])
def test_one_copy_is_enough_for_its_opening_its_index_and_stray_bytes(call, is_old):
    data = OLD if is_old else call
    _, _, second, *_, end = parts(data)
    opening = range(len(stored(data).identity.packed) + 7)
    for at in [*opening, *([] if is_old else end[:10])]:
        assert repair(flipped(data, at)) == (data, [])
    assert repair(data) == repair(data + bytes(9000)) == (data, [])
    assert repair(data[: second.start] + b"stray" + data[second.start :]) == (data, [])


STREAMS = ["speech16-v2-default", "speech16-v2-cbr", "speech8-cr-rate", "speech16-ce-snr", "band"]
STREAMS += ["lossless", "cut-format-1-cbr", "speech48-v2-and-music48-v2-vbr"]


@pytest.mark.parametrize("name", [*(f"format-2/{n}" for n in STREAMS), "release-0.1.0/stereo-ce"])
def test_what_no_copy_has_becomes_silence_and_stays_marked(name):
    data = (VECTORS / f"{name}.fxq").read_bytes()
    repaired, losses = repair(flipped(data, parts(data)[2].start + 9))
    (before, rate), after = flexq.decode(data), flexq.decode(repaired)[0]
    stream = stored(repaired)
    (lost,) = stream.header.lost.ranges
    assert losses == [f"lost, and now silent, {stream.header.lost.text(rate)}"]
    assert stream.end.source_hash is None and not stream.header.is_end_lost
    assert not after[lost.start + rate // 20 : lost.stop - rate // 20].any()
    assert np.array_equal(*(np.delete(each, lost, axis=0) for each in (before, after)))
    assert repair(repaired)[0] == repaired


def test_a_stream_that_was_left_open_is_finished(call):
    third = parts(call)[3]
    for rest in b"", call[third.start : third.stop - 1] + bytes(4096):
        repaired, losses = repair(call[: third.start] + rest)
        assert losses == ["its end was missing; it now ends at 4.00 s"]
        assert stored(repaired).header.is_end_lost and stored(repaired).header.metadata == TAGS
        assert np.array_equal(flexq.decode(repaired)[0], flexq.decode(call)[0][: 4 * RATE])


def test_what_else_is_lost_is_named(call):
    repaired, losses = repair(flipped(call, 30, -1))
    assert losses == [
        "its end mark was lost, and with it any source hash",
        "any tags that it had are lost",
    ]
    assert not stored(repaired).header.history
    assert np.array_equal(flexq.decode(repaired)[0], flexq.decode(call)[0])
    assert "another stream starts at byte" in repair(call + OLD)[1][0]


def test_a_recording_that_only_starts_the_same_is_no_copy(call):
    samples = flexq.decode(call)[0]
    samples[5 * RATE] += 2**-15
    other = flexq.encode(samples, RATE, lossless=True, sample_format="int16", metadata=TAGS)
    assert stored(other).identity == stored(call).identity
    for copies in (call, other), (call[:-50], other), (call, other[:-50]), (call, OLD):
        with pytest.raises(flexq.StreamError, match="copy 1 is not a copy of copy 0"):
            repair(*copies)
    ours, theirs = parts(call)[3], parts(other)[3]
    mixed = call[: ours.start] + other[theirs.start : theirs.stop] + call[ours.stop :]
    assert repair(mixed)[1] == ["lost, and now silent, from 4.00 s to 6.00 s"]
    assert repair(mixed, call) == (call, [])


def test_the_command(run, call):
    first, second = parts(call)[1:3]
    Path("a.fxq").write_bytes(flipped(call, first.start))
    Path("b.fxq").write_bytes(flipped(call, second.start))
    assert (
        "took 1 of its blocks from b.fxq"
        in run("repair", "a.fxq", "--from", "b.fxq", "-o", "c.fxq").stderr
    )
    assert Path("c.fxq").read_bytes() == call
    assert "already exists" in run("repair", "a.fxq", "-o", "c.fxq", status=1).stderr
    said = run("repair", "a.fxq", "--from", "b.fxq", "-o", "b.fxq", "--force", status=1).stderr
    assert "never replaced" in said
    said = run("repair", "a.fxq", "--from", "a.wav", "-o", "d.fxq", status=1).stderr
    assert "a.wav: holds nothing of that stream" in said
    assert "not a flexq stream" in run("repair", "a.wav", "-o", "d.fxq", status=1).stderr
    assert "from 0.00 s to 2.00 s" in run("repair", "a.fxq", "-o", "d.fxq", "--quiet").stderr
    run("verify", "d.fxq")
