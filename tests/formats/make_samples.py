"""Adds a sample of each stored format and of the interface, in a folder named after this release.

Run `python -m tests.formats.make_samples` for each release that changes one of them.
Samples of a published release are never made again: they are what later releases must open.
"""

import shutil
import sys
import tempfile
from contextlib import chdir

from kernelctl import load
from kernelctl.cli import main
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.options import configured
from kernelctl.runtime.tuning import save_machine_limits, save_tuning
from kernelctl.version import VERSION
from tests.formats.interface import SOURCE, describe_interface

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
    lines = sorted(describe_interface("empty-cache"))
    (folder / "interface.txt").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    destination = SOURCE.with_name(VERSION).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(SOURCE, scratch)
        with chdir(scratch):
            with configured(cache_dir="cache"):
                save_tuning(load("gather.toml"), Specialisation(), {"n": 100}, {"lanes": 4})
                save_machine_limits("sample", LIMITS)
            make(destination)
