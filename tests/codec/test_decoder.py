from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flexq


@pytest.fixture(scope="module", params=[1, 2])
def stream(request, speech):
    samples = speech if request.param == 1 else np.column_stack([speech, speech[::-1]])
    data = flexq.encode(samples, 16000, mode="ce", bitrate=16)
    return data, flexq.decode(data)[0]


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 11000), max_size=12), jobs=st.integers(1, 3))
def test_samples_do_not_depend_on_chunks_or_threads(stream, cuts, jobs):
    data, whole = stream
    edges = [0, *sorted(cuts), len(data)]
    decoder = flexq.Decoder(jobs=jobs)
    pieces = [decoder.push(data[a:b]) for a, b in pairwise(edges)]
    assert np.array_equal(np.concatenate([p for p in [*pieces, decoder.finish()] if len(p)]), whole)


def test_a_block_is_returned_as_soon_as_it_has_arrived(stream):
    data, _ = stream
    decoder = flexq.Decoder()
    assert len(decoder.push(data[:10])) == 0 and decoder.header is None
    assert len(decoder.push(data[10 : len(data) * 2 // 3])) > 31000
    assert decoder.header.rate == 16000


def test_only_finish_can_tell_that_the_stream_is_cut(stream):
    decoder = flexq.Decoder()
    decoder.push(stream[0][:-1])
    with pytest.raises(flexq.StreamError, match="cut short"):
        decoder.finish()


def test_a_decoder_does_not_go_on_after_an_error_or_the_end(stream):
    data, _ = stream
    decoder = flexq.Decoder()
    for chunk in (data[:99] + b"damage" + data[99:], b""):
        with pytest.raises(flexq.StreamError):
            decoder.push(chunk)
    decoder = flexq.Decoder()
    decoder.finish(data)
    with pytest.raises(flexq.UsageError, match="finished"):
        decoder.push(data)
