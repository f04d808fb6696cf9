"""The inner steps of the Viterbi search, on costs that saturate as int16s.

States j and j + states / 2 both lead to 2 j and 2 j + 1, which makes a butterfly. One array holds
the branches' costs for a row of sixteen butterflies, in each of four orders, and then the costs of
the paths before and after a step, which swap places at each turn.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from flexq.jit import inline, kernel
from flexq.vectors.emit import I16, I32, I64, call, operation, read, shuffle, write
from flexq.vectors.lanes import WIDTH, least, load, minimum, splat, store

_PATHS = 4 * WIDTH
_FREE, _UNREACHED = -(1 << 15), (1 << 15) - 1
_FOUR, _ROW = ir.VectorType(I16, 4), ir.VectorType(I16, WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), 2 * WIDTH)


@kernel
def new_costs(states: int) -> np.ndarray:
    """The array, for paths that start in state 0."""
    costs = np.empty(_PATHS + 2 * states, np.int16)
    restart(costs, states)
    return costs


@inline
def restart(costs: np.ndarray, states: int) -> None:
    """Before an even turn, drop the paths into all states but 0."""
    for at in range(_PATHS, _PATHS + states, WIDTH):
        store(costs, at, splat(_UNREACHED))
    costs[_PATHS] = _FREE


@inline
def lower(costs: np.ndarray, states: int) -> bool:
    """Before an even turn, make the cheapest path free. Returns whether it ends in state 0."""
    lowest = load(costs, _PATHS)
    for at in range(_PATHS + WIDTH, _PATHS + states, WIDTH):
        lowest = minimum(lowest, load(costs, at))
    excess = least(lowest) - _FREE
    for at in range(_PATHS, _PATHS + states, WIDTH):
        store(costs, at, load(costs, at) - excess)
    return costs[_PATHS] == _FREE


@inline
def cheapest(costs: np.ndarray, states: int, turn: int) -> int:
    """The state in which the cheapest path ends, before a turn of 0 or 1."""
    best = _UNREACHED * states + states
    for state in range(states):
        best = min(best, costs[np.uint64(_PATHS + turn * states + state)] * states + state)
    return best & (states - 1)


@operation(types.int64, 1)
def first_four(builder: Any, lanes: Any) -> Any:
    """`first_four(lanes)`: their low sixteen bits, as the quarters of an int64."""
    return builder.bitcast(builder.trunc(shuffle(builder, lanes, lanes, range(4)), _FOUR), I64)


def branch_setter(residues: Iterable[int]) -> Any:
    """A function of (costs, 0, four), for rows whose butterflies start with these `residues`.

    The quarters of the int64 `four` are four times the cost of each residue.
    """
    order = [residue ^ change for change in range(4) for residue in residues]

    def emit(builder: Any, costs: Any, at: Any, four: Any) -> None:
        each = builder.lshr(builder.bitcast(four, _FOUR), _FOUR([2] * 4))
        branches = shuffle(builder, each, each, order)
        write(builder, costs, at, branches)

    return operation(types.none, 3, [_PATHS])(emit)


@inline
def advance(costs: np.ndarray, states: int, turn: int, row: int, residue: int) -> int:
    """Extend the paths through a row of butterflies, whose first branch has this `residue`.

    Bit n of the result is set if the row's state n is best entered from the upper half.
    """
    old, new = _PATHS + turn * states, _PATHS + (1 - turn) * states
    return _butterflies(costs, new + 2 * WIDTH * row, old + WIDTH * row, states >> 1, residue)


@operation(types.int64, 5, [2 * WIDTH])
def _butterflies(builder: Any, costs: Any, new: Any, old: Any, apart: Any, residue: Any) -> Any:
    def row(at: Any) -> Any:
        return read(builder, costs, at, _ROW)

    add = partial(call, builder, "sadd.sat.v16i16", _ROW)
    low, high = row(old), row(builder.add(old, apart))
    straight, crossed = (
        row(builder.mul(builder.xor(residue, I64(change)), I64(WIDTH))) for change in (0, 2)
    )
    survivors, choices = [], []
    for from_low, from_high in (straight, crossed), (crossed, straight):
        by_low, by_high = add(low, from_low), add(high, from_high)
        is_high = builder.icmp_signed("<", by_high, by_low)
        survivors.append(builder.select(is_high, by_high, by_low))
        choices.append(builder.bitcast(builder.sext(is_high, _ROW), _BYTES))
    places = np.arange(2 * WIDTH)
    both = shuffle(builder, survivors[0], survivors[1], (places >> 1) + WIDTH * (places & 1))
    write(builder, costs, new, both)
    signs = shuffle(builder, choices[0], choices[1], places + 2 * WIDTH * (places & 1))
    return builder.zext(builder.bitcast(builder.icmp_signed("<", signs, _BYTES(None)), I32), I64)
