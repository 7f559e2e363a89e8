"""The methods of numbers, `is True`, and powers such as `10 ** -k`."""

import warnings

import numpy as np

from kernelctl import KernelWarning
from tests.support.agreement import agrees


def test_only_pythons_booleans_are_true_and_false():
    def same(flag, x):
        return flag is True, flag is not False, (x[0] > 0) is True, x is False, (5, 6)[flag]

    for flag in True, False:
        agrees(same, flag, np.ones(1))


def test_a_negative_power_of_an_integer():
    def scaled(base, digits):
        return 10**-3, base**-digits

    for digits in 2, 0, -3:
        agrees(scaled, 4, digits, rtol=1e-6, number_types=False)
    agrees(scaled, 0, 1, raises=ZeroDivisionError)


def test_a_boolean_stays_one_beside_other_numbers():
    def merged(c, x):
        whole, real, fixed = (True if c else 2), (True if c else 2.5), (True if c else x[1])
        count = c
        for _ in range(0 if c else len(x)):
            count += 2
        yes = x[0] > 0
        sums = int(whole + yes), float(real + yes), int(fixed + yes), int(count + yes)
        return sums, whole is True, isinstance(whole, bool), int(-whole), int(max(c, 1) + yes)

    for c in True, False:
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            agrees(merged, c, np.array([3, 4], np.int32))
