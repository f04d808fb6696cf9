"""Kernels free exactly what they allocate, whether they count references or not."""

import gc
import pickle
import sys
from contextlib import contextmanager, suppress

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import flexq
from flexq.bitstream import range_coder as rc
from flexq.jit import in_place, inline, kernel
from flexq.jit.pinned import Pinned


@contextmanager
def freeing_all():
    """Kernels must allocate something inside this, and free all of it."""
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        yield
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.alloc - before.alloc == after.free - before.free > 0


@kernel
def ones(count):
    return np.ones(count)


@inline
def tail(array):
    return array[1:], 1


@pytest.mark.parametrize(
    ("decorator", "function"),
    [(in_place, lambda array: len(ones(3))), (kernel, lambda array: tail(array)[1])],
    ids=["it would leak", "it would be freed twice"],
)
def test_an_array_that_only_one_side_would_count_does_not_compile(decorator, function):
    with pytest.raises(TypeError, match="returns arrays"):
        decorator(function)(np.zeros(4))


def test_coding_frees_all_that_its_kernels_allocate_even_on_bad_bytes(speech):
    stereo = np.stack([speech[8000:12000], speech[8100:12100]], axis=1)
    rng = np.random.default_rng(0)

    def code():
        for options in {}, {"snr": 20}, {"mode": "cbr"}, {"lossless": True}:
            flexq.decode(flexq.encode(stereo, 48000, **options))
        receiver = flexq.PacketDecoder(16000, 1, bitrate=16)
        for _ in range(20):
            with suppress(flexq.FlexqError):
                receiver.push(rng.bytes(40))
        gc.collect()

    code()
    with freeing_all():
        code()


def test_a_kernel_that_raises_lets_go_of_its_arguments():
    full = rc.encoder(0)
    for _ in range(9):
        rc.put_bits(full, 12345, 32)
    before = sys.getrefcount(full)
    for _ in range(3):
        with pytest.raises(OverflowError):
            rc.finish(full)
    gc.collect()
    assert sys.getrefcount(full) == before


def test_a_pinned_tuple_keeps_its_arrays_and_can_be_pickled():
    read = kernel(lambda pinned: pinned.value[0][2] + pinned.value[1])
    pinned = Pinned((np.arange(3), 5))
    assert read(pinned) == read(pickle.loads(pickle.dumps(pinned))) == 7


def test_a_host_programs_functions_are_compiled_as_ever():
    @numba.njit
    def host(count):
        return ones(count).sum() / (count - 2)

    assert host(4) == 2
    with pytest.raises(ZeroDivisionError):
        host(2)
