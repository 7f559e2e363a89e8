"""On a GPU too, a `prange` whose iterations may conflict runs in order."""

import pytest

from tests.support.conflicts import IN_ORDER, IN_PARTS, TESTED, assert_like_python, kernel_of
from tests.support.gpu import on_gpu


@pytest.mark.parametrize("body", [*IN_ORDER, *IN_PARTS, *(x for x in TESTED if TESTED[x])])
def test_conflicting_iterations_run_in_order(body):
    compiled = on_gpu(kernel_of(body))
    assert_like_python(body, compiled)
    assert_like_python(body, compiled, **TESTED.get(body, {}))
