"""`--check` on outputs that depend on which iteration reaches an atomic operation first."""

import pytest

from kernelctl import set_thread_count, thread_count
from tests.support.checking import kernel_file, plant, verdict_on

BODY = """for i in prange(n):
    slot = atomic_add(count, 0, 1) % n
    packed[slot] = x[i]
    scaled[i] = slot * x[i]"""
ARGUMENTS = "x: f32[n]; packed: f32[n]; scaled: f32[n]; count: i32[1]"


def verdict(tmp_path):
    return verdict_on(
        kernel_file(tmp_path, BODY, ARGUMENTS), n="40", x="uniform(0, 1)", count="[0]"
    )


def reorder(values, sizes):
    """As other threads might."""
    if thread_count() > 1:
        values["packed"][:] = values["packed"][::-1].copy()
        values["scaled"][:] = values["x"] * range(39, -1, -1)


@pytest.fixture(autouse=True)
def _several_threads():
    before = set_thread_count(2)
    yield
    set_thread_count(before)


def test_another_order_passes_and_is_noted(tmp_path, monkeypatch):
    plant(monkeypatch, reorder)
    found = verdict(tmp_path)
    assert found.passed
    assert [notice.rpartition(", so ")[2] for notice in found.notices] == [
        "its elements were compared in sorted order",
        "a run on one thread was compared",
    ]


@pytest.mark.parametrize("name", ["packed", "scaled", "count"])
def test_a_wrong_value_still_fails(tmp_path, monkeypatch, name):
    plant(monkeypatch, lambda values, sizes: values[name].put(0, 77))
    assert [x.name for x in verdict(tmp_path).comparisons if not x.passed] == [name]
