"""The benchmark's programs, at a small size, on whatever target KERNELCTL_TARGET names."""

import numpy as np
import pytest

import kernelctl
from benchmarks.array_programs import PROGRAMS
from tests.arrays.support import assert_like_numpy


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_the_decorator_changes(name):
    function, _, inputs = PROGRAMS[name]
    arguments = inputs(np.random.default_rng(0), 37)
    is_single = arguments[0].dtype == np.float32
    assert_like_numpy(kernelctl.kernel(function), *arguments, rtol=1e-4 if is_single else 1e-9)
