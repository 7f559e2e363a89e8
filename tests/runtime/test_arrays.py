import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kernelctl.ir.signature import Layout
from kernelctl.runtime.arrays import are_identical, layout_of, overlaps_itself

GRID = np.zeros((6, 8), np.float32)
BYTES = np.zeros(256, np.uint8)


@pytest.mark.parametrize(
    ("array", "layout"),
    [
        (GRID, Layout.CONTIGUOUS),
        (GRID[::7], Layout.CONTIGUOUS),
        (GRID[0, ::9], Layout.CONTIGUOUS),
        (GRID[:0, ::2], Layout.CONTIGUOUS),
        (GRID[0, :, None], Layout.CONTIGUOUS),
        (GRID[:, :5], Layout.ROWS),
        (GRID[::-1], Layout.ROWS),
        (GRID[:, ::9], Layout.ROWS),
        (np.broadcast_to(GRID[0], (3, 8)), Layout.ROWS),
        (GRID.T, Layout.COLUMNS),
        (GRID[:, ::2], Layout.STRIDED),
        (GRID[0, ::-1], Layout.STRIDED),
        (BYTES[1:33].view(np.float32), Layout.STRIDED),
        (as_strided(GRID, (2, 2), (9, 4)), Layout.STRIDED),
    ],
)
def test_layouts(array, layout):
    assert layout_of(array) is layout


def test_identical_means_the_same_element_at_every_index():
    square = GRID[:, :6]
    assert are_identical(GRID, GRID[:])
    assert are_identical(GRID[:1], GRID[::7])
    assert not are_identical(square, square.T)
    assert not are_identical(GRID, GRID.view(np.int32))
    assert not are_identical(GRID[1:], GRID[:-1])


def test_self_overlap_agrees_with_listing_every_byte():
    rng = np.random.default_rng(0)
    answers = set()
    for _ in range(400):
        rank = rng.integers(1, 4)
        shape, strides = rng.integers(0, 4, rank), rng.integers(-12, 13, rank)
        array = as_strided(BYTES[128:].view(np.uint16), shape, strides)
        starts = [np.dot(index, strides) for index in itertools.product(*map(range, shape))]
        expected = len({start + byte for start in starts for byte in (0, 1)}) < 2 * len(starts)
        assert overlaps_itself(array) == expected, (shape, strides)
        answers.add(expected)
    assert answers == {True, False}
