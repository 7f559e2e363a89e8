import errno
import mmap
import os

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
