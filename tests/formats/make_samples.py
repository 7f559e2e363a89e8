"""Adds a sample of each stored format, as this release writes it, in a folder named after it.

Run `python -m tests.formats.make_samples` for each release that changes a format or the records.
Samples of a published release are never made again: they are what later releases must open.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from kernelctl import load
from kernelctl.cli import main
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.options import configured
from kernelctl.runtime.tuning import save_machine_limits, save_tuning
from kernelctl.version import VERSION

SOURCE = Path(__file__).with_name("gather.toml")
LIMITS = {"threads": 2, "gflop_per_s": {"f32": 100.0, "f64": 50.0}, "gb_per_s": [[1 << 28, 20.0]]}


def make(folder):
    for words in (
        ["bench", "gather.toml", "--budget=0.01", "--limits=none", "--save=baseline.toml"],
        ["cache", "export", "cache.bundle"],
    ):
        if code := main([*words, "--cache-dir=cache"]):
            sys.exit(code)
    shutil.copytree("cache/entries", folder / "entries")
    for name in ("baseline.toml", "cache.bundle"):
        shutil.copy(name, folder)


if __name__ == "__main__":
    destination = SOURCE.with_name(VERSION).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(SOURCE, scratch)
        with chdir(scratch):
            with configured(cache_dir="cache"):
                save_tuning(load("gather.toml"), Specialisation(), {"n": 100}, {"lanes": 4})
                save_machine_limits("sample", LIMITS)
            make(destination)
