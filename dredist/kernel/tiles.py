"""The compiled float32 loops. Each is a matrix product on a cache-sized tile, finished in registers.

``columns`` is the data transposed, (d, n). ``weights`` is (d + 2, b), and column k applied to
``[x, |x|^2, 1]`` gives a multiple of the squared distance to centre k; see ``basis.py``. ``accumulate``
takes it padded to a multiple of ``LANES``. The others take ``strips``, (b / BLOCK, d + 2, BLOCK), which they
can read straight through. Every row takes the same arithmetic, so a row's result does not depend on its
place in a batch. Coordinates that are zero throughout a few rows, as most levels of a category are, add
nothing, and are skipped if ``used`` gives room for a list of the others.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numpy import float32

from dredist.kernel.compiling import compiled
from dredist.kernel.lanes import (
    LANES,
    add,
    constant,
    exp2,
    lesser,
    load,
    multiply_add,
    nonzero_bits,
    prefetch,
    repeat,
    store,
)

BLOCK = 6
"""Six vectors of sums fill the registers of AVX2."""
_SUM_TILE = 48
_TILES_IN_FLOAT32 = 32


@numba.njit(inline="always")
def _step(sums: Any, left: np.ndarray, i: int, row: Any) -> Any:
    s0, s1, s2, s3, s4, s5 = sums
    return (
        multiply_add(repeat(left, i), row, s0),
        multiply_add(repeat(left, i + 1), row, s1),
        multiply_add(repeat(left, i + 2), row, s2),
        multiply_add(repeat(left, i + 3), row, s3),
        multiply_add(repeat(left, i + 4), row, s4),
        multiply_add(repeat(left, i + 5), row, s5),
    )


@numba.njit(inline="always")
def _product(sums: Any, left: np.ndarray, i: int, right: np.ndarray, j: int, depth: int) -> Any:
    """``sums + left[:depth, i : i + BLOCK].T @ right[:depth, j : j + LANES]``, as six vectors."""
    for _ in range(depth):
        sums = _step(sums, left, i, load(right, j))
        i, j = i + left.shape[-1], j + right.shape[1]
    return sums


@numba.njit(forceinline=True)
def _product_over(
    sums: Any, left: np.ndarray, i: int, right: np.ndarray, j: int, used: Any, count: int
) -> Any:
    """The same over the coordinates ``used[:count]``, or over the first ``count`` if there is no list."""
    if used is None:
        return _product(sums, left, i, right, j, count)
    for m in range(count):
        at = used[np.uintp(m)]
        sums = _step(sums, left, i + at * left.shape[-1], load(right, j + at * right.shape[1]))
    return sums


@numba.njit(forceinline=True)
def _list_used(tile: np.ndarray, t: int, rows: int, depth: int, used: Any) -> int:
    """List the coordinates in which one of these rows from t is not zero, and return their count."""
    if used is None:
        return depth
    count = 0
    for j in range(depth):
        used[np.uintp(count)] = j
        count += nonzero_bits(load(tile, j * tile.shape[1] + t)) & ((1 << rows) - 1) != 0
    return count


@numba.njit(inline="always")
def _six(value: Any) -> Any:
    return value, value, value, value, value, value


@numba.njit(inline="always")
def _constant_terms(strips: np.ndarray, k: int) -> Any:
    """The last row of strip k. Starting from it saves a multiplication by one."""
    at = ((k + 1) * strips.shape[1] - 1) * BLOCK
    a, b, c = repeat(strips, at), repeat(strips, at + 1), repeat(strips, at + 2)
    return a, b, c, repeat(strips, at + 3), repeat(strips, at + 4), repeat(strips, at + 5)


@compiled
def aligned(height: int, width: int) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two costs twice as much to load.

    A vector's worth of room follows them, so that a load may overhang.
    """
    spare = np.zeros(height * width + 2 * LANES, float32)
    skip = -np.intp(spare.ctypes.data // 4) % LANES
    return spare[skip : skip + height * width].reshape(height, width)


@numba.njit(inline="always")
def _fill(columns: np.ndarray, start: int, tile: np.ndarray) -> int:
    """Put ``[x, |x|^2]`` in the tile, padded with zeros past the last row. Returns the count of rows."""
    (d, n), width = columns.shape, tile.shape[1]
    count = min(width, n - start)
    if count < width:
        for j in range(d):
            for t in range(width):
                tile[j, t] = columns[j, start + t] if t < count else 0
    for t in range(0, width, LANES):
        norms = constant(0)
        for j in range(d):
            values = load(columns, j * n + start + t) if count == width else load(tile, j * width + t)
            # A processor follows only so many streams by itself.
            prefetch(columns, j * n + start + t + 2 * width)
            store(tile, j * width + t, values)
            norms = multiply_add(values, values, norms)
        store(tile, d * width + t, norms)
    return count


@compiled
def project(columns: np.ndarray, strips: np.ndarray, theta: np.ndarray, out: np.ndarray) -> None:
    """``out = theta @ 2^(weights.T @ tile)``. Outputs are padded to a multiple of ``LANES``."""
    tile, size = aligned(len(columns) + 1, LANES), strips.shape[1] * BLOCK
    for start in range(0, columns.shape[1], LANES):
        _fill(columns, start, tile)
        total = constant(0)
        for k in range(len(strips)):
            powers = _product(_constant_terms(strips, k), strips, k * size, tile, 0, len(tile))
            for r in range(BLOCK):
                total = multiply_add(repeat(theta, k * BLOCK + r), exp2(powers[r]), total)
        store(out, start, total)


@compiled
def least(columns: np.ndarray, used: Any, strips: np.ndarray, is_scaled: bool, out: np.ndarray) -> None:
    """``out = min(weights.T @ tile)``. Unscaled, every centre has the same ``|x|^2``, which is added once."""
    width, size = len(columns), strips.shape[1] * BLOCK
    tile = aligned(width + 1, LANES)
    for start in range(0, columns.shape[1], LANES):
        _fill(columns, start, tile)
        best, depth = constant(np.inf), _list_used(tile, 0, LANES, width + is_scaled, used)
        for k in range(len(strips)):
            terms = _constant_terms(strips, k)
            a, b, c, d, e, f = _product_over(terms, strips, k * size, tile, 0, used, depth)
            best = lesser(best, lesser(lesser(lesser(a, b), lesser(c, d)), lesser(e, f)))
        store(out, start, best if is_scaled else add(best, load(tile, width * LANES)))


@compiled
def transform(columns: np.ndarray, used: Any, strips: np.ndarray, out: np.ndarray) -> None:
    """``out = matrix.T @ columns``, from the matrix's strips."""
    (d, n), results = columns.shape, aligned(BLOCK * len(strips), LANES)
    tile = aligned(d + 1, LANES)
    for start in range(0, n, LANES):
        count = _fill(columns, start, tile)
        depth = _list_used(tile, 0, LANES, d, used)
        for k in range(len(strips)):
            values = _product_over(_six(constant(0)), strips, k * d * BLOCK, tile, 0, used, depth)
            for r in range(BLOCK):
                store(results, (k * BLOCK + r) * LANES, values[r])
        for j in range(len(out)):
            if count == LANES:
                store(out, j * n + start, load(results, j * LANES))
                prefetch(out, j * n + start + 2 * LANES)
            else:
                for t in range(count):
                    out[j, start + t] = results[j, t]


@compiled
def accumulate(columns: np.ndarray, used: Any, weights: np.ndarray, s1: np.ndarray, s2: np.ndarray) -> None:
    """Add sum phi to ``s1``, and sum phi phi^T to the lower triangle of ``s2``."""
    n, b = columns.shape[1], weights.shape[1]
    tile, near = aligned(len(columns) + 1, _SUM_TILE), aligned(len(weights), b + LANES)
    near[:, :b] = weights
    # The spare columns let a block overhang, and keep rows from sharing cache sets.
    kernels, sums = aligned(_SUM_TILE, b + LANES), aligned(b + BLOCK + 1, b)
    for number, start in enumerate(range(0, n, _SUM_TILE)):
        count = _fill(columns, start, tile)
        for t in range(0, count, BLOCK):
            depth = _list_used(tile, t, BLOCK, len(tile), used)
            for k in range(0, b, LANES):
                terms = _six(load(weights, weights.size - b + k))
                powers = _product_over(terms, tile, t, near, k, used, depth)
                for r in range(BLOCK):
                    store(kernels, (t + r) * kernels.shape[1] + k, exp2(powers[r]))
        _add_gram(kernels, count, sums)
        if (number + 1) % _TILES_IN_FLOAT32 == 0 or start + count == n:
            for i in range(len(s1)):
                s1[i] += sums[-1, i]
                for j in range(i + 1):
                    s2[i, j] += sums[i, j]
            sums[:] = 0


@compiled
def _add_gram(kernels: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Add the lower triangle of ``kernels.T @ kernels`` to ``sums``, and the column sums to its last row."""
    b = sums.shape[1]
    for j in range(0, b, LANES):
        for i in range(j, b, BLOCK):
            products = _product(_six(constant(0)), kernels, i, kernels, j, count)
            for r in range(BLOCK):
                store(sums, (i + r) * b + j, add(load(sums, (i + r) * b + j), products[r]))
        total = constant(0)
        for t in range(count):
            total = add(total, load(kernels, t * kernels.shape[1] + j))
        store(sums, sums.size - b + j, add(load(sums, sums.size - b + j), total))
