"""Which arrays count as written in full, against running the kernel."""

import numpy as np
import pytest

from kernelctl.analysis.overwrites import overwritten_arrays
from tests.support.ir import parsed
from tests.support.nests import Run


@pytest.mark.parametrize(
    ("rows", "columns", "statement", "is_whole"),
    [
        ("0, n", "0, n * 2 + 1", "y[i, j] = 1", True),
        ("0, n + 1 - 1", "0, 1 + n + n", "y[i + 0, j] = 1", True),
        (
            "0, n",
            "0, n * 2 + 1",
            "if i < p:\n        y[i, j] = 1\n      else:\n        y[i, j] = 2",
            True,
        ),
        ("0, n", "0, n * 2", "y[i, j] = 1", False),
        ("1, n", "0, n * 2 + 1", "y[i, j] = 1", False),
        ("0, n", "0, n * 2 + 1, 2", "y[i, j] = 1", False),
        ("0, n", "0, i * 2 + 1", "y[i, j] = 1", False),
        ("0, n", "0, n * 2 + 1", "y[i, i] = 1", False),
        ("0, n", "0, n * 2 + 1", "y[i, j - j] = 1", False),
        ("0, n", "0, n * 2 + 1", "if i < p:\n        y[i, j] = 1", False),
    ],
)
def test_an_array_is_overwritten_only_if_a_run_stores_it_all(rows, columns, statement, is_whole):
    loops = f"  for i in range({rows}):\n    for j in range({columns}):\n      {statement}"
    definition = parsed(f"kernel f(y: i64[n, 2 * n + 1], p: i64):\n{loops}")
    stored = {indices for indices, _ in Run(definition.body, {"n": 3, "p": 1}).trace}
    assert (stored == set(np.ndindex(3, 7))) == is_whole
    assert (
        bool(overwritten_arrays(definition.body, [definition.info.arguments[0].value])) == is_whole
    )


def test_an_early_return_may_skip_the_stores():
    definition = parsed("""
        kernel f(y: i64[n], p: i64):
            if p < 0:
                return
            for i in range(0, n):
                y[i] = 1
    """)
    assert not overwritten_arrays(definition.body, [definition.info.arguments[0].value])
