import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flexq.bitstream.packing import MAX_RADIX, pack, unpack

radix = st.one_of(st.integers(1, 9), st.integers(1, MAX_RADIX))


@given(st.lists(st.tuples(radix, radix), max_size=30), st.integers(0, 9), st.integers(0, 9))
def test_records_are_mixed_radix_numbers_in_the_fewest_bits(columns, start, gap):
    radices = np.array([(2, 2), *columns]).T.copy()
    bits = max((math.prod(row) - 1).bit_length() for row in radices.tolist())
    rows = [0, 1, 1, 0, 1]
    digits = np.random.default_rng(0).integers(radices[rows])
    digits[1] = radices[1] - 1
    digits[:, 0] = rows
    data = np.zeros(-(-(start + 5 * bits + 4 * gap) // 8), np.uint8)

    pack(data, start, bits + gap, bits, radices, digits)

    expected = 0
    for at, record in enumerate(digits.tolist()):
        row = radices[record[0]].tolist()
        value = sum(digit * math.prod(row[:i]) for i, digit in enumerate(record))
        expected |= value << (start + at * (bits + gap))
    assert int.from_bytes(data.tobytes(), "little") == expected
    assert np.array_equal(unpack(data, start, bits + gap, bits, radices, 5), digits)


@given(st.binary(max_size=40))
def test_any_bytes_give_digits_below_their_radices(data):
    radices = np.array([[3, 7, 1, 1000], [3, 1, 2, 5], [3, MAX_RADIX, 3, 3]])
    digits = unpack(np.array(list(data), np.uint8), 3, 50, 47, radices, 8)
    assert np.all((digits >= 0) & (digits < radices[digits[:, 0]]))
