"""Kernels give what Python gives, and free exactly what they allocate."""

import gc
import itertools
from contextlib import contextmanager

import numba
import numpy as np
import pytest
from numba.core.runtime import _nrt_python, rtsys

import flexq
from flexq.jit import inline, kernel

AROUND = range(-7, 8)
CUBE = np.arange(120, dtype=np.int32).reshape(4, 5, 6)
LAYOUTS = {"C": CUBE, "Fortran": np.asfortranarray(CUBE), "strided": CUBE[::-1, :, ::2]}


@kernel
def views(cube, row, start, stop):
    middle = cube[start:stop, row]
    return (
        cube[row],
        cube[row, start:stop],
        middle,
        cube[row, row, start:],
        cube[:stop],
        middle.size,
    )


@kernel
def swap(cube, row, column):
    cube[row, column, -1], cube[0][0][np.uint8(1)] = cube[0, 0, 1], cube[row][column][-1]


@kernel
def counted(start, stop, step):
    total = last = 0
    for last in range(start, stop, step):
        total = 3 * total + last
    for value in range(start, stop):
        total += value
    for value in range(stop):
        total += value
    return total, last


@kernel
def extremes(small, whole, real):
    return min(small, whole), max(whole, real), min(real, 1.0), max(1.0, real), min(3, whole, small)


@kernel
def allocated(rows, columns):
    return np.zeros((rows, columns, 3), np.int16), np.zeros(rows), np.empty(columns, np.bool_)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_indexing_is_numpys(layout):
    cube = LAYOUTS[layout]
    for row, start, stop in itertools.product((-4, -1, 0, 3), AROUND, AROUND):
        found, expected = views(cube, row, start, stop), views.py_func(cube, row, start, stop)
        for a, b in zip(found, expected, strict=True):
            assert np.array_equal(a, b)
    expected = cube.copy()
    swap(cube, -2, 3)
    swap.py_func(expected, -2, 3)
    assert np.array_equal(cube, expected)


def test_a_view_as_another_type_is_numpys():
    @kernel
    def retyped(cube):
        return cube[1:, 2].view(np.float32), cube[1].view(np.int16)

    for a, b in zip(retyped(CUBE), retyped.py_func(CUBE), strict=True):
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def test_bounds_are_checked_on_request(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    checked = kernel(swap.py_func)
    checked(CUBE.copy(), -4, 4)
    for place in (4, 0), (-5, 0), (0, 5):
        with pytest.raises(IndexError):
            checked(CUBE.copy(), *place)


def test_ranges_are_pythons():
    for bounds in itertools.product(AROUND, AROUND, (-3, -1, 1, 2, 20)):
        assert counted(*bounds) == counted.py_func(*bounds)
    with pytest.raises(ValueError, match="zero"):
        counted(0, 1, 0)


def test_min_and_max_are_pythons():
    for values in itertools.product(np.int8([-128, 5]), (-300, 2, 300), (-0.5, 7.5, np.nan)):
        np.testing.assert_equal(extremes(*values), extremes.py_func(*values))


def test_new_arrays_are_numpys():
    for a, b in zip(allocated(5, 7), allocated.py_func(5, 7), strict=True):
        assert (a.shape, a.strides, a.dtype) == (b.shape, b.strides, b.dtype)
    assert not allocated(5, 7)[0].any()
    assert allocated(0, 7)[0].shape == (0, 7, 3)
    for shape in (-1, -1), (0, -1), (1 << 40, 1 << 40):
        with pytest.raises(ValueError, match="size"):
            allocated(*shape)


@inline
def filled(value):
    array = np.empty((2, 4))
    for row in array:
        for at in range(4):
            row[at] = value
    return array[1, 1:]


@kernel
def juggled(given, turns):
    """Views that outlive the variable, and the turn of the loop, that allocated them."""
    kept = filled(-1.0)
    older = old = given[1:]
    for turn in range(turns):
        pair = (filled(float(turn)), old)
        old, older = pair
        if turn == 2:
            kept = older[1:]
        if turn == 5:
            return kept, older, given[:1]
    return kept, older, np.zeros(1) if turns else old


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


@pytest.mark.parametrize("turns", range(8))
def test_arrays_live_as_long_as_their_views_and_no_longer(turns, monkeypatch):
    given = np.arange(4.0)
    juggled(given, 0)
    monkeypatch.setitem(globals(), "filled", filled.py_func)
    with freeing_all():
        np.testing.assert_equal(juggled(given, turns), juggled.py_func(given, turns))


def test_coding_frees_all_that_its_kernels_allocate(speech):
    def code():
        stereo = np.stack([speech[8000:12000], speech[8100:12100]], axis=1)
        for options in {}, {"snr": 20}, {"mode": "cbr"}:
            flexq.decode(flexq.encode(stereo, 48000, **options))
        gc.collect()

    code()
    with freeing_all():
        code()


def test_a_host_programs_functions_are_compiled_as_ever():
    @numba.njit
    def host(count):
        return np.full(count, 2.0).sum() / (counted(0, count, 1)[1] - 1)

    assert host(4) == 4
    with pytest.raises(ZeroDivisionError):
        host(2)
