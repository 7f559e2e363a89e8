import errno
import mmap
import os
from types import SimpleNamespace

import pytest

from kernelctl.bench import counters
from kernelctl.bench.timing import Sampler

PAGE_FAULTS = {"faults": (1, 2)}  # a software event, which virtual machines have too


def touch_pages(repeats):
    for _ in range(repeats):
        with mmap.mmap(-1, 50 * mmap.PAGESIZE) as memory:
            memory[:: mmap.PAGESIZE] = bytes(50)
    return 1


def test_events_are_counted_per_call_without_restoring():
    before = os.listdir("/dev/fd")
    try:
        counts = counters.count_events(Sampler(touch_pages, lambda: touch_pages(3)), PAGE_FAULTS)
    except counters.CountersUnavailable as reason:
        pytest.skip(str(reason))
    assert counts["faults"] == pytest.approx(50, abs=5)
    assert os.listdir("/dev/fd") == before


@pytest.mark.parametrize(
    ("code", "text"),
    [(errno.ENOENT, "offers none"), (errno.EACCES, "paranoid"), (errno.EMFILE, "open files")],
)
def test_a_refusal_is_explained(monkeypatch, code, text):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(counters, "_open", refuse)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("os.listdir", lambda path: [])
    with pytest.raises(counters.CountersUnavailable, match=text):
        counters.count_events(Sampler(touch_pages))


@pytest.mark.parametrize(
    ("shares", "counted"), [((0.25, 0.75), 1), ((0, 1), 1), ((1, 0), 1), ((0.5, 0.5), 0.5)]
)
def test_every_kind_of_core_is_counted(monkeypatch, tmp_path, shares, counted):
    """A call spends `shares` of its time on the two kinds, and `counted` of it on a counter."""
    rates = {4: 3000, 10: 1000}  # instructions a call, by unit
    for name, unit in (("cpu_core", 4), ("cpu_atom", 10), ("software", 1)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "type").write_text(f"{unit}\n")
        if unit in rates:
            (tmp_path / name / "cpus").touch()
    calls = []

    def read(unit):
        running = sum(calls) * dict(zip(rates, shares, strict=True))[unit] * counted
        return rates[unit] * running, sum(calls), running

    monkeypatch.setattr(counters, "_UNITS", tmp_path)
    monkeypatch.setattr(counters, "_open", lambda event, *_: event[1] >> 32 or 4)
    monkeypatch.setattr(counters, "_read", read)
    monkeypatch.setattr(counters, "os", SimpleNamespace(listdir=lambda path: []))
    sampler = Sampler(lambda repeats: calls.append(repeats) or 1)
    counts = counters.count_events(sampler, {"instructions": (0, 1)})
    assert counts == {"instructions": 3000 * shares[0] + 1000 * shares[1]}
