"""A time limit ends a vast loop on the device itself, which is then free for the next call."""

import numpy as np
import pytest

from kernelctl import KernelFault, time_limit
from tests.support.gpu import launched, on_gpu
from tests.support.language import assert_same, build, in_python

STEP = "out[j] = (out[j] * 3 + i) % 1009"
BODIES = {
    "in one thread": f"j = 0|for i in range(len(x)): {STEP}",
    "over an extent": f"for j in prange(len(out)):| for i in range(len(x)): {STEP}",
    "over a scalar": f"for j in prange(len(out)):| for i in range(limit): {STEP}",
    "over data": f"for j in prange(len(out)):| for i in range(limits[j]): {STEP}",
    "counting": f"for j in prange(len(out)):| i = i32(0)| while i < limit:|  {STEP}|  i += 1",
    "a reduction": "t = 0|for i in prange(len(x)): t ^= i|out[0] = t",
    "in a workgroup": "for j in prange(2):| t = 0| for i in prange(len(x)): t ^= i % 9| out[j] = t",
}


def arguments(count):
    narrow = min(count, 2**31 - 1)
    return np.empty((count, 0)), np.int32(narrow), np.full(64, narrow, np.int32), np.ones(64, int)


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_vast_loop_is_stopped(body):
    heading = "def vast(x: f64[:, :], limit: i32, limits: i32[:], out: i64[:]):"
    kernel = build("\n    ".join([heading, *body.split("|")]))
    compiled = on_gpu(kernel)
    compiled(*arguments(5))
    with time_limit(0.5), pytest.raises(KernelFault) as caught:
        compiled(*arguments(2**47))
    if "time limit" not in caught.value.message:
        raise caught.value  # a driver that cuts long loops short skips this test
    actual, expected = arguments(7), arguments(7)
    assert launched(compiled, *actual)[0] == 0
    in_python(kernel, *expected)
    assert_same(actual[-1], expected[-1])
