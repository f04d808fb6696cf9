"""Explicit vectors and fixed point, for kernels.

numba vectorises plain loops, but most of this codec is serial from one coefficient to the next, and
parallel only within one. So kernels hold sixteen numbers as one value: integer `lanes`, float32
`reals`, or `wide` integers. The operations are generic LLVM code, which runs on any processor.
No other part of flexq writes LLVM code.
"""
