"""`np.where` may discard a quotient whose divisor is zero. Any other use of it faults."""

import numpy as np
import pytest

from tests.arrays.support import assert_like_numpy, returning
from tests.support.language import build

K = np.array([3, 0, -2, 0, 1] * 8)


def test_a_guarded_division_gives_numpys_answer():
    text = returning(
        "k, a",
        """
        np.where(k != 0, 10 // k, 0)
        np.where(k == 0, -1, a % k)
        np.where(k != 0, divmod(a, k)[0] + np.fmod(a, k), 7)
        np.where(k != 0, (a // k + 1) * 2.5, np.nan)
        np.where(k > 0, a // k, np.where(k < 0, np.remainder(a, k), 0))
        np.where(k != 0, np.where(a > 0, 10 // k, 5 % k), 0)
        np.where(k != 0, 100 // (1 + np.abs(10 // k)), 0)
        np.where(k != 0, a[2 // k], 0)
        np.where(k != 0, a[:, None] // k, 0)
        np.where((k != 0) & (a[:, None] > 0), 10 // k, 0)
        np.where(k[1] != 0, a // k[1], a)
        np.where(k != 0, 10 // k, 0).sum()
        np.where(False, a // 0, 1)
        """,
    )
    for dtype in np.int64, np.int8:
        assert_like_numpy(text, K.astype(dtype), np.arange(-20, 20, dtype=dtype))


def test_the_quotient_may_be_kept_first():
    text = """
        def share(a, k):
            return a // k

        def or_zero(q, k):
            return np.where(k != 0, q, 0)

        def kept(k, out):
            q = 10 // k
            whole, rest = divmod(7, k)
            for i in range(len(q)):
                one = 20 // k[i]
                out[i] = np.where(k[i] != 0, one + 1, -1)
            return np.where(k != 0, q + whole * rest, 0), or_zero(share(9, k), k)
    """
    assert_like_numpy(text, K, np.zeros_like(K))


@pytest.mark.parametrize(
    "body",
    [
        "return 10 // k",
        "return np.where(k >= 0, 10 // k, 0)",
        "return np.where(k != 0, 0, 10 % k).sum()",
        "return np.where(10 // k > 1, 1, 0)",
        "return np.where(k < 9, np.where(k != 1, 10 // k, 0), 0)",
        "return np.where(k != 0, 10 // k, 0) + 10 // k",
        "q = 10 // k; return np.where(k != 0, q, 0), q[1]",
        "q = 10 // k; k[:] = q; return np.where(k != 0, q, 0)",
        "return np.where(k[1] == 0, 10 // k[1], 0)",
        "zero = int(k[1]); return np.where(zero != 0, 10 // zero, 0)",  # as in Python
    ],
)
def test_a_quotient_that_is_used_faults(body):
    kernel = build(f"def used(k):\n    {body}")
    with pytest.raises(ZeroDivisionError, match="division by zero"):
        kernel(K.copy())
    kernel(K | 1)


def test_a_discarded_index_must_still_be_in_range():
    kernel = build("def picked(k):\n    return np.where(k != 0, k[100 + 1 // k], 0)")
    with pytest.raises(IndexError):
        kernel(K * 0)
