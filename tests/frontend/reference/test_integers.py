"""The reference's counting functions give Python's last 64 bits, without its huge integers."""

import math

import pytest

from kernelctl.frontend.reference.conversions import wrap
from kernelctl.frontend.reference.maths import MATHS


@pytest.mark.parametrize("name", ["comb", "perm"])
@pytest.mark.parametrize("count", [0, 65, 2002, 4095, 4096, 2**63 - 1])
def test_they_match_python(name, count):
    for taken in 0, 1, 64, 65, 66, 1000, 1001, 2048:
        assert MATHS[name](count, taken) == wrap(getattr(math, name)(count, taken))


def test_a_combination_of_a_billion():
    assert MATHS["comb"](10**9, 5 * 10**8) == 3369881269350916096
