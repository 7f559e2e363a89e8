"""A small project on disk, and an install of kernelctl that tests may move and upgrade."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelctl

KERNEL = '''\
from kernelctl import dims, f32, i32, kernel, prange
from helpers import fetch

(n,) = dims("n")
SCALE = 2.0


@kernel(example={"n": 2, "x": [1, 2], "where": [1, 0]})
def gather(x: f32[n], where: i32[n], out: f32[n]):
    """Fetch and scale."""
    for i in prange(n):
        out[i] = fetch(x, where[i]) * SCALE
'''
HELPERS = """\
def fetch(x, at):
    return x[at] + 1 + 0 * at  # an i32, which widens the sum and so leaves a remark
"""
# Each process reports on itself, with none of the command line's start-up time.
PROBE = """
import json, sys
import numpy as np
import kernelctl as kc
{before}
compiled = kc.load("k.py").with_settings(**{settings!r}).compile(target={target!r})
facts = dict(id=compiled.id, cached=compiled.cached, reason=compiled.miss_reason)
facts["loops"] = [loop.span[:2] for loop in compiled.metadata.loops]
facts["checks"] = [check.span[:2] for check in compiled.metadata.checks]
facts["remarks"] = sorted(set(remark.span[:2] for remark in compiled.metadata.remarks))
facts["code"] = compiled.module.code.hex()
if not compiled.target.unavailable():
    x, out = np.float32([1, 2]), np.float32([0, 0])
    compiled(x, np.int32([1, 0]), out)
    facts["out"] = out.tolist()
    try:
        compiled(x, np.int32([0, 2]), out)
    except kc.KernelFault as fault:
        facts["fault"] = fault.file, fault.line
facts["modules"] = [name for name in sys.modules if name.startswith("kernelctl")]
print(json.dumps(facts))
"""


class Project:
    def __init__(self, folder, install):
        self.folder, self.install = folder, install
        folder.mkdir()
        (folder / "k.py").write_text(KERNEL)
        (folder / "helpers.py").write_text(HELPERS)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def python(self, script, **environment):
        # The copy may keep its bytecode, which halves the time of each process.
        environment |= {"PYTHONPATH": str(self.install), "PYTHONDONTWRITEBYTECODE": ""}
        done = subprocess.run(
            [sys.executable, "-c", script],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def probe(self, before="", target="cpu", hash_seed="1", **settings):
        script = PROBE.format(before=before, target=target, settings=settings)
        return self.python(script, PYTHONHASHSEED=hash_seed)


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(Path(kernelctl.__file__).parent, folder / "kernelctl")
    return folder


@pytest.fixture
def project(tmp_path, install, cache_dir):
    return Project(tmp_path / "project", install)
