"""Random array programs against NumPy. KERNELCTL_ARRAY_SEEDS=FIRST:END runs other seeds."""

import os

import pytest

from tests.arrays.chains import check_chain
from tests.arrays.comparing import check
from tests.arrays.mask_generator import MaskGenerator

SEEDS = range(*map(int, os.environ.get("KERNELCTL_ARRAY_SEEDS", "0:6").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_values_shapes_and_dtypes_are_numpys(seed):
    assert check(seed) >= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_fusion_keeps_the_order_of_statements(seed):
    check_chain(seed)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_masks_select_as_in_numpy(seed):
    assert check(seed, MaskGenerator) >= 1
