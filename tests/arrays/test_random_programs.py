"""Random array programs against NumPy. KERNELCTL_ARRAY_SEEDS=FIRST:END runs other seeds."""

import os

import pytest

from tests.arrays.comparing import check

SEEDS = range(*map(int, os.environ.get("KERNELCTL_ARRAY_SEEDS", "0:20").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_shapes_and_dtypes_are_numpys(seed):
    assert check(seed) >= 1
