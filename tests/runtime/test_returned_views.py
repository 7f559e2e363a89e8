"""A returned diagonal or global is the view that Python gives."""

import numpy as np
import pytest

from kernelctl import kernel


def test_a_diagonal_is_a_read_only_view():
    diagonals = kernel(lambda a: (np.diag(a), np.diag(a * 2), a[0]))
    for call in diagonals, diagonals, diagonals.reference:
        own, of_new, row = call(a := np.eye(3))
        a[1, 1] = 9
        assert (own.tolist(), of_new.tolist()) == ([1, 9, 1], [2, 2, 2])
        assert [x.flags.writeable for x in (own, of_new, row)] == [False, False, True]


@pytest.mark.parametrize("size", [6, 6000])
def test_a_global_is_returned_itself(size):
    table = np.arange(float(size))
    parts = kernel(lambda: (table, table[4:1:-1], table * 1))
    for call in parts, parts, parts.reference:
        whole, part, new = call()
        assert whole is table
        assert part.tolist() == table[4:1:-1].tolist()
        assert not np.shares_memory(new, table)
        part[0] += 1
        assert table[4] == new[4] + 1
    assert not np.shares_memory(parts.compile()()[0], table)
    table.flags.writeable = False
    assert not parts()[1].flags.writeable
