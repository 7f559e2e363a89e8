"""The methods of numbers, `is True`, and powers such as `10 ** -k`."""

import numpy as np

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
