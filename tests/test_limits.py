"""A small stream cannot demand much memory, disk or time, and a failure loses nothing silently."""

import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from odd_files import pipe

import flexq
from flexq.bitstream import records
from flexq.bitstream.header import Header
from flexq.bitstream.stored import StoredStream
from flexq.bitstream.writer import StreamWriter
from flexq.codec.model.choice import built_in
from flexq.files.stream_in import DecodedStream

CE = {"mode": "ce", "bitrate": 16}
HUGE = Header("ce", 16000, 8, "float64", built_in("speech16-ce").hash, 2**20, 0)


def silent_blocks(header, count):
    writer = StreamWriter(header)
    start = writer.start([])
    blocks = [writer.block(b"", header.block_length) for _ in range(count)]
    return b"".join([start, *blocks, writer.end()])


@pytest.fixture(scope="module")
def data(speech):
    return flexq.encode(speech, 16000, **CE)


def test_a_stream_that_claims_blocks_it_lacks_is_refused():
    opening = StreamWriter(HUGE).start([])
    mark = records.EndMark(StoredStream(io.BytesIO(opening)).identity, 2**30, b"00", None)
    file = io.BytesIO(opening + records.pack_end_mark(mark))
    for call in flexq.verify, lambda file: DecodedStream(file, salvage=True):
        with pytest.raises(flexq.LimitError, match="8,589,934,592 samples"):
            call(file)


def test_kilobytes_that_would_decode_to_gigabytes_are_refused_before_any_is_allocated():
    bomb = silent_blocks(HUGE, 200)
    assert len(bomb) < 2300
    tracemalloc.start()
    with pipe(bomb) as piped:
        for call in (
            lambda: flexq.decode(bomb),
            lambda: flexq.Decoder().push(bomb),
            lambda: flexq.read(io.BytesIO(bomb)),
            lambda: flexq.read(io.BytesIO(bomb), start=1),
            lambda: flexq.read(piped),
            lambda: flexq.verify(io.BytesIO(bomb)),
        ):
            with pytest.raises(flexq.LimitError, match="max_samples"):
                call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_hours_of_silence_pass_to_a_file_and_give_ranges_but_not_one_array():
    header = replace(HUGE, rate=768_000, channels=2, block_length=3 << 18)  # the densest written
    file = io.BytesIO(silent_blocks(header, 4000))
    with DecodedStream(file) as stream:
        assert not next(stream.blocks()).any()
    assert flexq.read(file, start=3600, duration=0.01)[0].shape == (7680, 2)
    with pytest.raises(flexq.LimitError):
        flexq.read(file)


def test_the_caller_sets_the_limit(data, speech):
    for call in flexq.decode, lambda data, **options: flexq.read(io.BytesIO(data), **options):
        assert len(call(data, max_samples=len(speech))[0]) == len(speech)
        with pytest.raises(flexq.LimitError, match="limit of 84,799"):
            call(data, max_samples=len(speech) - 1)
        with pytest.raises(flexq.UsageError):
            call(data, max_samples="all")
    with DecodedStream(io.BytesIO(silent_blocks(HUGE, 200)), max_samples=np.inf) as stream:
        assert stream.frames == 200 * 2**20


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_encoder_that_failed_stays_failed(jobs):
    encoder = flexq.Encoder(1000, mode="ce", snr=120, jobs=jobs)
    out_of_reach = 0.6 + 0.01 * np.sin(np.arange(140_000))
    for call in lambda: encoder.push(out_of_reach), lambda: encoder.push([0.0]), encoder.finish:
        with pytest.raises(flexq.LimitError):
            call()


def test_an_encoder_does_not_go_on_after_a_refused_chunk_or_an_interrupt():
    class Interrupting:
        def __array__(self, *_, **__):
            raise KeyboardInterrupt

    for chunk, error in ([np.nan], flexq.AudioError), (Interrupting(), KeyboardInterrupt):
        encoder = flexq.Encoder(16000, **CE)
        with pytest.raises(error):
            encoder.push(chunk)
        with pytest.raises(flexq.FlexqError):
            encoder.finish()


def test_one_open_file_serves_call_after_call(data):
    file, whole = io.BytesIO(b"before" + data), flexq.decode(data, jobs=None)[0]
    file.seek(6)
    assert flexq.info(file).frames == len(whole)
    assert np.array_equal(flexq.read(file, start=1)[0], whole[16000:])
    assert np.array_equal(flexq.read(file, jobs=None)[0], whole)
    assert flexq.verify(file) == [] and file.tell() == 6


def test_salvage_says_what_it_left_out_of_joined_streams(data, speech):
    second = flexq.encode(speech[::-1], 16000, **CE)
    file = io.BytesIO(data + second)
    with pytest.raises(flexq.StreamError, match="another stream is joined"):
        flexq.read(file)
    assert np.array_equal(flexq.read(file, salvage=True)[0], flexq.decode(data)[0])
    (fault,) = flexq.verify(file)
    assert f"the {len(second)} bytes from there on are left out" in fault.problem


def test_salvage_that_recovers_nothing_is_an_error(data):
    file = io.BytesIO(data[:500])
    with pytest.raises(flexq.StreamError, match="nothing can be salvaged"):
        flexq.read(file, salvage=True)
    assert flexq.verify(file)
