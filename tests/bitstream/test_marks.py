"""The marks that `mute` and `repair` leave in a header."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from flexq.bitstream.fields import Cursor
from flexq.bitstream.header import MAX_TRIM, Header, pack_settings, unpack_settings
from flexq.bitstream.marks import Mark, merged

PLAIN = Header("vbr", 16000, 1, "int16", bytes(6), 32000, 0)
CROWDED = replace(
    PLAIN, trim=MAX_TRIM, law="alaw", second_model_hash=b"second", old_blocks=range(2**31, 2**32)
)
EDGES = st.lists(st.integers(0, 2**48), unique=True, max_size=200).map(sorted)
MARKS = EDGES.map(lambda edges: Mark(tuple(map(range, edges[::2], edges[1::2], strict=False))))


def stored(header):
    return unpack_settings(Cursor(pack_settings(header)), 2)[0]


def test_a_few_ranges_are_exact_and_told():
    header = replace(PLAIN, muted=Mark((range(16000, 40001),)), lost=Mark((range(0, 8000),)))
    assert stored(header) == header
    assert header.history == [
        "muted from 1.00 s to 2.51 s",
        "lost, and silent, from 0.00 s to 0.50 s",
    ]
    assert PLAIN.history == []


@settings(max_examples=40, deadline=None, derandomize=True)
@given(MARKS, MARKS)
def test_any_number_of_ranges_fits_and_stays_covered(muted, lost):
    header = stored(replace(CROWDED, muted=muted, lost=lost, is_end_lost=True))
    assert header.is_end_lost
    for kept, whole in (header.muted, muted), (header.lost, lost):
        assert merged(kept.ranges + whole.ranges) == kept.ranges
        assert kept.is_rough == (kept.ranges != whole.ranges)


def test_an_excerpt_keeps_its_share():
    mark = Mark((range(0, 5), range(8, 12), range(18, 30), range(40, 50)))
    assert mark.within(range(10, 20)) == Mark((range(0, 2), range(8, 10)))
